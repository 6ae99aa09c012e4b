package ledger

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// To forget a subject is to erase the bytes of its messages, and to leave a
// tombstone: a row that says so. Receipts and evidence stay. A message that
// comes later finds the tombstone, is erased as well, and reaches no handler.

// isErased is SQL about a row of ledger_inbox.
const isErased = `(length(payload) = 0 AND size > 0)`

const forgottenReason = "its subject was forgotten"

// Forget erases the messages of one type that are about a subject, and says how many.
// It waits a bounded time for those that a running contract has yet to handle.
// also runs in the same transaction: there the caller deletes what its handlers
// have stored, and records the operation. Its error undoes it all, except that
// sql.ErrNoRows says "I know no such subject", and counts only if the ledger knows none either.
func (l *Ledger) Forget(ctx context.Context, eventType, subject string, also func(*sql.Tx) error) (erased int64, _ error) {
	subject = strings.ToLower(subject)
	nameless, err := l.namelessAbout(ctx, eventType, subject)
	if err != nil {
		return 0, err
	}
	err = retention.Await(ctx, func() (obstacle string, _ error) {
		err := pgtx.RunLocked(pgtx.With(ctx, pgtx.ByIndex), l.db, betweenBatches, func(tx *sql.Tx) error {
			numbers, err := postgres.Select[int64](ctx, tx, `
				SELECT number FROM ledger_inbox WHERE (subject = $1 OR number = ANY ($3)) AND $2 IN (topic, type) AND NOT `+isErased,
				subject, eventType, postgres.List(nameless))
			if err == nil {
				obstacle, err = stillNeeded(ctx, tx, numbers)
			}
			if err != nil || obstacle != "" {
				return err
			}
			erased = int64(len(numbers))
			if err = also(tx); errors.Is(err, sql.ErrNoRows) {
				_, err = postgres.One[bool](ctx, tx, `
					SELECT true WHERE $2 OR EXISTS (SELECT FROM ledger_inbox WHERE subject = $1) OR EXISTS (SELECT FROM ledger_forgotten WHERE subject = $1)`,
					subject, erased > 0)
				err = problem.IfNoRows(err, "no user "+text.Short(subject, 80))
			}
			if err == nil {
				err = postgres.Exec(ctx, tx, `INSERT INTO ledger_forgotten VALUES ($1, $2) ON CONFLICT DO NOTHING`, subject, eventType)
			}
			if err != nil {
				return err
			}
			return l.erase(ctx, tx, subject, numbers)
		})
		return obstacle, err
	})
	if err != nil {
		return 0, err
	}
	// A digest would confirm a guess at the data. No index finds these, so this is not done under the lock.
	return erased, postgres.Exec(ctx, l.db, `DELETE FROM ledger_pruned WHERE subject = $1`, subject)
}

// IsAbout says whether a CloudEvent is about a subject. Forget decides the same way.
func (l *Ledger) IsAbout(eventType, subject string, payload []byte) bool {
	return l.isAbout(l.address(l.parse(&Incoming{Payload: payload}), eventType), strings.ToLower(subject))
}

// isAbout takes a message that nobody can read, and that mentions the subject, to be about it.
func (l *Ledger) isAbout(d *delivery, subject string) bool {
	about := l.subjectOf(d)
	return about == subject || about == "" && bytes.Contains(bytes.ToLower(d.Payload), []byte(subject))
}

// subjectOf asks the readers of every contract, enabled or not, if the envelope does not say.
func (l *Ledger) subjectOf(d *delivery) string {
	for _, c := range l.consumers {
		if d.about != "" || c.eventType != d.Type || !slices.Contains(c.versions, d.SchemaVersion) {
			continue
		}
		if data, err := c.read(d.SchemaVersion, d.Data); err == nil {
			return strings.ToLower(data.Subject())
		}
	}
	return d.about
}

// namelessAbout finds a subject's messages among those that were stored without one.
func (l *Ledger) namelessAbout(ctx context.Context, eventType, subject string) (numbers []int64, _ error) {
	mentions, err := postgres.Select[int64](ctx, l.db, `
		SELECT number FROM ledger_inbox WHERE subject IS NULL AND $2 IN (topic, type)
		AND strpos(lower(encode(payload, 'escape') COLLATE "C"), encode($1::bytea, 'escape')) > 0`, []byte(subject), eventType)
	for i := 0; i < len(mentions) && err == nil; i++ {
		var kept []*delivery
		if kept, err = l.load(ctx, l.db, mentions[i:i+1]); len(kept) == 1 && l.isAbout(kept[0], subject) {
			numbers = append(numbers, mentions[i])
		}
	}
	return numbers, err
}

// stillNeeded names somebody who waits for the bytes of these messages, or is empty.
func stillNeeded(ctx context.Context, tx *sql.Tx, numbers []int64) (string, error) {
	return postgres.One[string](ctx, tx, `
		SELECT coalesce(
			(SELECT name || ' has yet to handle a message about this user' FROM ledger_queue JOIN ledger_contracts c ON name = consumer
			 WHERE inbox = ANY ($1) AND `+isLive+` LIMIT 1),
			(SELECT name || ' still owes an external call about this user' FROM ledger_intents JOIN ledger_contracts ON name = consumer
			 WHERE inbox = ANY ($1) AND state IN ('pending', 'calling') AND retired_at IS NULL LIMIT 1), '')`, postgres.List(numbers))
}

// erase empties rows of the inbox, and removes whatever may quote them or lead back to them.
func (l *Ledger) erase(ctx context.Context, tx *sql.Tx, subject string, numbers []int64) error {
	headers := ``
	if l.config.Envelope != nil {
		headers = `, headers AS (DELETE FROM ledger_headers WHERE digest = ANY (ARRAY(SELECT digest FROM ledger_inbox WHERE number = ANY ($1))))`
	}
	err := postgres.Exec(ctx, tx, beginRemoving)
	if err == nil {
		err = postgres.Exec(ctx, tx, `
			WITH evidence AS (
				UPDATE ledger_evidence SET reason = 'erased: ' || $3 WHERE inbox = ANY ($1) AND decision <> ALL ($4)
			), parked AS (
				UPDATE ledger_parked SET reason = 'erased: ' || $3, state = CASE state WHEN 'open' THEN 'discarded' ELSE state END WHERE inbox = ANY ($1)
			), queued AS (
				DELETE FROM ledger_queue WHERE inbox = ANY ($1)
			), calls AS (
				UPDATE ledger_intents SET state = 'parked' WHERE inbox = ANY ($1) AND state IN ('pending', 'calling')
			)`+headers+`
			UPDATE ledger_inbox SET payload = '', size = 1, subject = $2, digest = substring(sha256(int8send(number)) FOR 16) WHERE number = ANY ($1)`,
			postgres.List(numbers), subject, forgottenReason,
			postgres.List([]string{string(Recorded), string(Suppressed), string(AlreadyPresent), string(LeftToAnother)}))
	}
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, endRemoving)
}

// skipForgotten erases and suppresses the deliveries whose subject has a tombstone.
func (b batch) skipForgotten(ctx context.Context, tx *sql.Tx, outcomes []*outcome, accepted map[*consumer][]*outcome) error {
	type late struct {
		Index   int
		Subject string
	}
	found, err := postgres.Select[late](ctx, tx, `
		SELECT n - 1, subject FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS m (subject, type, n)
		WHERE (SELECT true FROM ledger_forgotten WHERE subject = m.subject AND topic IN ($3, type) LIMIT 1)`,
		postgres.Array(b.deliveries, b.ledger.subjectOf), postgres.Array(b.deliveries, func(d *delivery) string { return d.Type }), b.deliveries[0].topic)
	for i := 0; i < len(found) && err == nil; i++ {
		d := b.deliveries[found[i].Index]
		d.forgotten, err = true, b.ledger.erase(ctx, tx, found[i].Subject, []int64{d.inbox})
	}
	for _, o := range outcomes {
		if o.forgotten {
			o.set(Suppressed, forgottenReason)
		}
	}
	for c := range accepted {
		accepted[c] = slices.DeleteFunc(accepted[c], func(o *outcome) bool { return o.forgotten })
	}
	return err
}
