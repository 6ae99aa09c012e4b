package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Parked is one consumer and one message's bytes, however often they arrive.
type Parked struct {
	Number   int64     `json:"number"`
	Consumer string    `json:"consumer"`
	Source   string    `json:"source"`
	ID       string    `json:"id"`
	Decision Decision  `json:"decision"`
	Reason   string    `json:"reason"`
	State    string    `json:"state"` // open, settled or discarded
	At       time.Time `json:"at"`
}

// ParkedMessage is a parked item with its bytes.
type ParkedMessage struct {
	Parked
	Size    int64  `json:"size"` // more than len(Payload) if only the start was kept
	Payload []byte `json:"payload_base64"`
	Owner   string `json:"owner"`
	// Headers is kept if the message is no CloudEvent: UUID?key=value&…, escaped as in a URL.
	Headers string `json:"headers,omitzero"`
}

const parkedColumns = `p.number, consumer, source, id, decision, reason, state, at`

// park opens an item for each outcome that needs one, and settles the items
// that have got a receipt. Only a message that was seen before can have an older item.
func (l *Ledger) park(ctx context.Context, tx *sql.Tx, outcomes []*outcome, seenBefore bool) error {
	var parked []*outcome
	for _, o := range outcomes {
		if o.decision.Parks() {
			parked = append(parked, o)
		}
	}
	if len(parked) == 0 && !seenBefore {
		return nil
	}
	if err := openItems(ctx, tx, parked); err != nil {
		return err
	}
	return l.settleItems(ctx, tx, outcomes)
}

func openItems(ctx context.Context, tx *sql.Tx, parked []*outcome) error {
	if len(parked) == 0 {
		return nil
	}
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_parked AS p (inbox, consumer, decision, reason)
		SELECT DISTINCT ON (1, 2) * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[]) ORDER BY 1, 2
		ON CONFLICT (inbox, consumer) DO UPDATE
		SET decision = excluded.decision, reason = excluded.reason, state = 'open'
		WHERE p.state <> 'discarded' AND p.intent IS NULL`,
		inboxes(parked), consumers(parked), decisions(parked), reasons(parked))
}

// settleItems closes the items whose message has a receipt. That may be the consumer's own, that of a
// version or a partner that reads the schema, or that of a contract for a type that the consumer does not read.
func (l *Ledger) settleItems(ctx context.Context, tx *sql.Tx, outcomes []*outcome) error {
	return postgres.Exec(ctx, tx, `
		UPDATE ledger_parked p SET state = 'settled'
		WHERE inbox = ANY ($1) AND state = 'open' AND intent IS NULL AND (
			SELECT true FROM ledger_evidence e
			WHERE e.inbox = p.inbox AND e.result_version IS NOT NULL AND (
				e.consumer = p.consumer
				OR p.decision = $2 AND split_part(e.consumer, '@', 1) = split_part(p.consumer, '@', 1)
				OR p.decision = $2 AND p.consumer || ' ' || e.consumer = ANY ($4)
				OR p.decision = $3 AND (SELECT type <> topic FROM ledger_inbox WHERE number = p.inbox))
			LIMIT 1)`, inboxes(outcomes), UpdateRequired, EnvelopeRejected, postgres.List(l.sharing()))
}

func (l *Ledger) parkedMessage(ctx context.Context, number int64) (ParkedMessage, error) {
	item, err := postgres.One[ParkedMessage](ctx, l.db, `
		SELECT `+parkedColumns+`, size, payload, '', `+headersColumn+`
		FROM ledger_parked p JOIN ledger_inbox i ON i.number = p.inbox WHERE p.number = $1`, number)
	if c, unknown := l.find(item.Consumer); unknown == nil {
		item.Owner = c.owner
	}
	return item, problem.IfNoRows(err, fmt.Sprint("no parked item ", number))
}

// Discard gives up parked items for good. Their bytes and evidence stay.
type Discard struct {
	Numbers           []int64 `json:"numbers" arg:"" optional:"" name:"number" help:"The items' numbers. Without any, a filter chooses."`
	operation.Request `embed:""`
}

func (l *Ledger) discard(ctx context.Context, d Discard) (operation.Operation, error) {
	if len(d.Numbers) == 0 {
		return operation.Operation{}, problem.Invalid("name the items to discard")
	}
	detail := "items " + formatNumbers(d.Numbers)
	return l.runOperation(ctx, d.Request, "discard", detail, func(tx *sql.Tx, op operation.Operation) error {
		return discardItems(ctx, tx, d.Numbers, op)
	})
}

func discardItems(ctx context.Context, tx *sql.Tx, numbers []int64, op operation.Operation) error {
	others, err := postgres.Select[int64](ctx, tx, `
		WITH discarded AS (
			UPDATE ledger_parked SET state = 'discarded', discard = $2
			WHERE number = ANY ($1) AND state = 'open' RETURNING number
		)
		SELECT unnest($1::bigint[]) EXCEPT TABLE discarded ORDER BY 1 LIMIT 10`, postgres.List(numbers), op.ID)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return problem.NotFound("no open parked item " + formatNumbers(others) + "; nothing was discarded")
	}
	return nil
}

func formatNumbers(numbers []int64) string { return strings.Trim(fmt.Sprint(numbers), "[]") }
