package ledger

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// evidenceKey says that a consumer has evidence for a message: one with this
// identity or, if it has no readable id, with these very bytes.
type evidenceKey struct {
	consumer string
	identity identity
	inbox    int64
}

func evidenceKeyOf(consumer string, of identity, inbox int64) evidenceKey {
	if of.id != "" {
		inbox = 0
	}
	return evidenceKey{consumer: consumer, identity: of, inbox: inbox}
}

// inboxState is what the inbox knows of a batch.
type inboxState struct {
	numbers    map[digest]int64
	seen       map[evidenceKey]bool
	seenBefore bool // some of it has come before
}

// addToInbox stores the bytes that the inbox lacks and gives each delivery its number there.
func (l *Ledger) addToInbox(
	ctx context.Context, tx *sql.Tx, deliveries []*delivery, consumers []*consumer,
) (*inboxState, error) {
	state := &inboxState{
		numbers: make(map[digest]int64, len(deliveries)),
		seen:    make(map[evidenceKey]bool, len(deliveries)*len(consumers)),
	}
	if err := relabel(ctx, tx, deliveries); err != nil {
		return nil, err
	}
	// A second round follows only if another transaction stored the same bytes meanwhile.
	for missing := distinct(deliveries, state.numbers); len(missing) > 0; missing = distinct(missing, state.numbers) {
		if err := state.lookUp(ctx, tx, missing, consumers); err != nil {
			return nil, err
		}
		if err := l.store(ctx, tx, distinct(missing, state.numbers), state.numbers); err != nil {
			return nil, err
		}
	}
	for _, d := range deliveries {
		d.inbox = state.numbers[d.digest]
	}
	return state, nil
}

// distinct returns the first delivery of each message that has no number yet.
func distinct(deliveries []*delivery, numbers map[digest]int64) (missing []*delivery) {
	taken := make(map[digest]bool, len(deliveries))
	for _, d := range deliveries {
		if numbers[d.digest] == 0 && !taken[d.digest] {
			taken[d.digest] = true
			missing = append(missing, d)
		}
	}
	return missing
}

// lookUp costs a new message one probe of an index. Each LIMIT stops at the
// first hit, however often an id has been used.
func (state *inboxState) lookUp(ctx context.Context, tx *sql.Tx, deliveries []*delivery, consumers []*consumer) error {
	type known struct {
		Index     int
		Number    int64 // 0 if only other bytes had this identity
		NoSubject bool
		SeenBy    string
	}
	var learned []*delivery
	err := postgres.Each(ctx, tx, func(k known) {
		d := deliveries[k.Index]
		state.numbers[d.digest] = k.Number
		state.seenBefore = true
		for consumer := range strings.FieldsSeq(k.SeenBy) {
			state.seen[evidenceKeyOf(consumer, d.identity(), k.Number)] = true
		}
		if k.NoSubject && d.about != "" {
			learned = append(learned, d)
		}
	}, `
		SELECT k.n - 1, coalesce(own.number, 0), own.number IS NOT NULL AND own.subject IS NULL, (
			SELECT coalesce(string_agg(c, ' '), '') FROM unnest($4::text[]) c WHERE coalesce(
				(SELECT true FROM ledger_evidence WHERE inbox = own.number AND consumer = c LIMIT 1),
				(SELECT true FROM ledger_inbox i,
				 LATERAL (SELECT FROM ledger_evidence WHERE inbox = i.number AND consumer = c LIMIT 1) e
				 WHERE k.id <> '' AND i.id = k.id AND i.source = k.source LIMIT 1)))
		FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS k (id, source, n)
		CROSS JOIN LATERAL (SELECT FROM ledger_inbox WHERE id = k.id AND source = k.source LIMIT 1) seen_before
		LEFT JOIN LATERAL (
			SELECT number, subject FROM ledger_inbox
			WHERE id = k.id AND source = k.source AND digest = `+nthDigest+` LIMIT 1) own ON true`,
		digests(deliveries),
		postgres.Array(deliveries, func(d *delivery) string { return d.ID }),
		postgres.Array(deliveries, func(d *delivery) string { return d.Source }),
		postgres.Array(consumers, func(c *consumer) string { return c.name }))
	if err != nil || len(learned) == 0 {
		return err
	}
	// A newer contract has read whom a message without a subject is about.
	return postgres.Exec(ctx, tx, `
		UPDATE ledger_inbox i SET subject = l.subject, any_case = false
		FROM unnest($1::bigint[], $2::text[]) AS l (number, subject) WHERE i.number = l.number`,
		postgres.Array(learned, func(d *delivery) int64 { return state.numbers[d.digest] }),
		postgres.Array(learned, func(d *delivery) string { return d.about }))
}

// store numbers a transaction's messages in the order of arrival, and locks them in key order.
func (l *Ledger) store(ctx context.Context, tx *sql.Tx, fresh []*delivery, numbers map[digest]int64) error {
	if len(fresh) == 0 {
		return nil
	}
	if l.config.Envelope != nil {
		if err := storeHeaders(ctx, tx, fresh); err != nil {
			return err
		}
	}
	type stored struct {
		Number int64
		Digest []byte
	}
	var end int64 // of a payload, among all of them joined
	ends := postgres.Array(fresh, func(d *delivery) int64 {
		end += int64(len(d.Payload))
		return end
	})
	return postgres.Each(ctx, tx, func(s stored) { numbers[digest(s.Digest)] = s.Number }, `
		INSERT INTO ledger_inbox (number, topic, id, source, digest, type, subject, size, payload, any_case)
		SELECT *, false FROM (
			SELECT nextval('ledger_inbox_number_seq'), $4::text, id, source, `+nthDigest+` AS digest,
			       type, nullif(subject, ''), size, substring($8::bytea FROM ends - length + 1 FOR length)
			FROM unnest($2::text[], $3::text[], $5::text[], $6::text[], $7::bigint[], $9::int[], $10::int[])
			     WITH ORDINALITY AS m (id, source, type, subject, size, length, ends, n)
		) m ORDER BY id COLLATE "C", source COLLATE "C", digest
		ON CONFLICT (id, source, digest) DO NOTHING
		RETURNING number, digest`,
		digests(fresh),
		postgres.Array(fresh, func(d *delivery) string { return d.ID }),
		postgres.Array(fresh, func(d *delivery) string { return d.Source }),
		fresh[0].topic,
		postgres.Array(fresh, func(d *delivery) string { return d.Type }),
		postgres.Array(fresh, func(d *delivery) string { return d.about }),
		postgres.Array(fresh, func(d *delivery) int64 { return d.Size }),
		joined(fresh, func(d *delivery) []byte { return d.Payload }),
		postgres.Array(fresh, func(d *delivery) int64 { return int64(len(d.Payload)) }), ends)
}

// joined makes one parameter of many byte strings, for the query to cut apart.
// An array of them would be slow as text, and drivers differ in its binary form.
func joined(deliveries []*delivery, part func(*delivery) []byte) []byte {
	all := make([]byte, 0, min(len(deliveries)*len(part(deliveries[0])), limits.BatchBytes))
	for _, d := range deliveries {
		all = append(all, part(d)...)
	}
	return all
}

func digests(deliveries []*delivery) []byte {
	return joined(deliveries, func(d *delivery) []byte { return d.digest[:] })
}

// nthDigest cuts row n's digest from the parameter $1.
const nthDigest = `substring($1::bytea FROM n::int * 16 - 15 FOR 16)`
