package ledger

import (
	"bytes"
	"context"
	"database/sql"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// takeReceipts returns the messages that had no receipt and now have one, and
// decides the others. The insert is the check: it waits for a transaction
// that holds the same receipt, and loses if that one commits.
func (l *Ledger) takeReceipts(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) ([]*outcome, error) {
	var first []*outcome
	asked := make(map[identity]bool, len(accepted))
	for _, o := range accepted {
		if !asked[o.identity()] {
			asked[o.identity()] = true
			first = append(first, o)
		}
	}
	taken := make(map[int64]bool, len(first))
	err := postgres.Each(ctx, tx, func(inbox int64) { taken[inbox] = true }, `
		INSERT INTO ledger_receipts (consumer, result_version, id, source, inbox, schema_version)
		SELECT $1, $2, r.* FROM unnest($3::text[], $4::text[], $5::bigint[], $6::bigint[]) AS r (id, source)
		ORDER BY id COLLATE "C", source COLLATE "C"
		ON CONFLICT DO NOTHING
		RETURNING inbox`,
		c.name, c.resultVersion, ids(first), sources(first), inboxes(first),
		postgres.Array(first, func(o *outcome) int64 { return int64(o.SchemaVersion) }))
	if err != nil {
		return nil, err
	}

	var won, lost []*outcome
	for _, o := range accepted {
		if taken[o.inbox] {
			won = append(won, o)
			taken[o.inbox] = false // the same message may be in the batch again
		} else {
			lost = append(lost, o)
		}
	}
	return won, l.compareWithReceipts(ctx, tx, c, lost)
}

// compareWithReceipts suppresses a repeat, and parks a different message that
// reuses an identity. Only bytes that differ from the first ones are compared. Of
// a pruned message a digest is compared, and of a forgotten one nothing.
func (l *Ledger) compareWithReceipts(ctx context.Context, tx *sql.Tx, c *consumer, lost []*outcome) error {
	if len(lost) == 0 {
		return nil
	}
	return postgres.Each(ctx, tx, func(r receipt) { l.decideRepeat(lost[r.Index], r) }, `
		SELECT k.n - 1, schema_version, result_version, first.payload, coalesce(first.headers, ''),
		       (SELECT content FROM ledger_pruned WHERE r.inbox <> k.inbox AND inbox = r.inbox),
		       r.inbox <> k.inbox AND first.payload IS NULL
		FROM unnest($2::text[], $3::text[], $4::bigint[]) WITH ORDINALITY AS k (id, source, inbox, n)
		CROSS JOIN LATERAL (
			SELECT * FROM ledger_receipts WHERE id = k.id AND source = k.source AND consumer = $1 LIMIT 1) r
		LEFT JOIN LATERAL (
			SELECT payload, `+headersColumn+` AS headers
			FROM ledger_inbox i WHERE r.inbox <> k.inbox AND number = r.inbox LIMIT 1) first ON true`,
		c.name, ids(lost), sources(lost), inboxes(lost))
}

// receipt is one that a delivery has found. The Other fields are set if it was taken for other bytes.
type receipt struct {
	Index, SchemaVersion, ResultVersion int
	OtherBytes                          []byte
	OtherHeaders                        string
	OtherContent                        []byte // their digest, after a prune
	Gone                                bool
}

func (l *Ledger) decideRepeat(o *outcome, r receipt) {
	if r.Gone { // and its evidence with it
		o.kind = deliveryKind(o.replayed, true)
	}
	var differs string
	switch {
	case len(r.OtherBytes) > 0 || r.OtherHeaders != "":
		first := l.parse(restore(r.OtherBytes, 0, r.OtherHeaders))
		differs = difference(o.Envelope, first.Envelope)
	case len(r.OtherContent) > 0 && !bytes.Equal(r.OtherContent, contentDigest(o.Envelope)):
		differs = "content, which has been pruned"
	}
	if differs != "" {
		o.set(IdentityConflict, "a receipt for this source and id exists, but for a message with other "+differs)
		return
	}
	o.set(Suppressed, "")
	o.schemaVersion = r.SchemaVersion
	o.resultVersion = r.ResultVersion
}

func difference(a, b events.Envelope) string {
	switch {
	case a.Type != b.Type:
		return "type"
	case a.SchemaVersion != b.SchemaVersion:
		return "schema version"
	case !bytes.Equal(canonical(a.Data), canonical(b.Data)):
		return "data"
	case !strings.EqualFold(a.Subject, b.Subject):
		return "subject"
	}
	return ""
}

// canonical removes key order and spacing. Integers keep every digit. Data that is absent or no JSON stays as it is.
func canonical(data jsontext.Value) jsontext.Value {
	data = data.Clone()
	_ = data.Canonicalize(jsontext.CanonicalizeRawInts(false))
	return data
}
