package ledger

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/postgres"
)

// sighting says that a consumer has evidence for a message: one with this
// identity or, if it has no readable id, with these very bytes.
type sighting struct {
	consumer string
	identity identity
	inbox    int64
}

func sightingOf(consumer string, of identity, inbox int64) sighting {
	if of.id != "" {
		inbox = 0
	}
	return sighting{consumer, of, inbox}
}

// past is what the inbox knows of a batch.
type past struct {
	numbers  map[digest]int64
	seen     map[sighting]bool
	familiar bool // some of it has come before
}

// keep stores the bytes that the inbox lacks and gives each arrival its number there.
func keep(ctx context.Context, tx *sql.Tx, arrivals []*arrival, consumers []*consumer) (*past, error) {
	p := &past{numbers: make(map[digest]int64, len(arrivals)), seen: make(map[sighting]bool, len(arrivals)*len(consumers))}
	// A second round follows only if another transaction stored the same bytes meanwhile.
	for missing := distinct(arrivals, p.numbers); len(missing) > 0; missing = distinct(missing, p.numbers) {
		if err := p.lookUp(ctx, tx, missing, consumers); err != nil {
			return nil, err
		}
		if err := store(ctx, tx, distinct(missing, p.numbers), p.numbers); err != nil {
			return nil, err
		}
	}
	for _, a := range arrivals {
		a.inbox = p.numbers[a.digest]
	}
	return p, nil
}

// distinct returns the first arrival of each message that has no number yet.
func distinct(arrivals []*arrival, numbers map[digest]int64) (missing []*arrival) {
	taken := make(map[digest]bool, len(arrivals))
	for _, a := range arrivals {
		if numbers[a.digest] == 0 && !taken[a.digest] {
			missing, taken[a.digest] = append(missing, a), true
		}
	}
	return missing
}

// lookUp costs a new message one probe of an index. Each LIMIT stops at the
// first hit, however often an id has been used.
func (p *past) lookUp(ctx context.Context, tx *sql.Tx, arrivals []*arrival, consumers []*consumer) error {
	type known struct {
		Index     int
		Number    int64 // 0 if only other bytes had this identity
		NoSubject bool
		JudgedBy  string
	}
	var learned []*arrival
	err := postgres.Each(ctx, tx, func(k known) {
		a := arrivals[k.Index]
		p.numbers[a.digest], p.familiar = k.Number, true
		for consumer := range strings.FieldsSeq(k.JudgedBy) {
			p.seen[sightingOf(consumer, a.identity(), k.Number)] = true
		}
		if k.NoSubject && a.about != "" {
			learned = append(learned, a)
		}
	}, `
		SELECT k.n - 1, coalesce(own.number, 0), own.number IS NOT NULL AND own.subject IS NULL, (
			SELECT coalesce(string_agg(c, ' '), '') FROM unnest($4::text[]) c WHERE coalesce(
				(SELECT true FROM ledger_evidence WHERE inbox = own.number AND consumer = c LIMIT 1),
				(SELECT true FROM ledger_inbox i, LATERAL (SELECT FROM ledger_evidence WHERE inbox = i.number AND consumer = c LIMIT 1) e
				 WHERE k.id <> '' AND i.id = k.id AND i.source = k.source LIMIT 1)))
		FROM unnest($1::text[], $2::text[], $3::bytea[]) WITH ORDINALITY AS k (id, source, digest, n)
		CROSS JOIN LATERAL (SELECT FROM ledger_inbox WHERE id = k.id AND source = k.source LIMIT 1) familiar
		LEFT JOIN LATERAL (SELECT number, subject FROM ledger_inbox WHERE id = k.id AND source = k.source AND digest = k.digest LIMIT 1) own ON true`,
		postgres.Array(arrivals, func(a *arrival) string { return a.ID }),
		postgres.Array(arrivals, func(a *arrival) string { return a.Source }),
		postgres.Array(arrivals, func(a *arrival) []byte { return a.digest[:] }),
		postgres.Array(consumers, func(c *consumer) string { return c.name }))
	if err != nil || len(learned) == 0 {
		return err
	}
	// A newer contract has read whom a message without a subject is about.
	return postgres.Exec(ctx, tx, `
		UPDATE ledger_inbox i SET subject = l.subject
		FROM unnest($1::bigint[], $2::text[]) AS l (number, subject) WHERE i.number = l.number`,
		postgres.Array(learned, func(a *arrival) int64 { return p.numbers[a.digest] }),
		postgres.Array(learned, func(a *arrival) string { return a.about }))
}

// store numbers the messages in the order of arrival, and locks them in key order.
func store(ctx context.Context, tx *sql.Tx, fresh []*arrival, numbers map[digest]int64) error {
	if len(fresh) == 0 {
		return nil
	}
	type stored struct {
		Number int64
		Digest []byte
	}
	return postgres.Each(ctx, tx, func(s stored) { numbers[digest(s.Digest)] = s.Number }, `
		INSERT INTO ledger_inbox (number, topic, id, source, digest, type, subject, size, payload)
		SELECT * FROM (
			SELECT nextval('ledger_inbox_number_seq'), $1::text, id, source, digest, type, nullif(subject, ''), size, payload
			FROM unnest($2::text[], $3::text[], $4::bytea[], $5::text[], $6::text[], $7::bigint[], $8::bytea[])
			     AS m (id, source, digest, type, subject, size, payload)
		) m ORDER BY id COLLATE "C", source COLLATE "C", digest
		ON CONFLICT (id, source, digest) DO NOTHING
		RETURNING number, digest`,
		fresh[0].topic,
		postgres.Array(fresh, func(a *arrival) string { return a.ID }),
		postgres.Array(fresh, func(a *arrival) string { return a.Source }),
		postgres.Array(fresh, func(a *arrival) []byte { return a.digest[:] }),
		postgres.Array(fresh, func(a *arrival) string { return a.Type }),
		postgres.Array(fresh, func(a *arrival) string { return a.about }),
		postgres.Array(fresh, func(a *arrival) int64 { return a.size }),
		postgres.Array(fresh, func(a *arrival) []byte { return a.payload }))
}

// load reads kept messages, in the order of their numbers.
func load(ctx context.Context, q postgres.Querier, numbers []int64) (arrivals []*arrival, err error) {
	type kept struct {
		Number, Size int64
		Topic        string
		Payload      []byte
	}
	err = postgres.Each(ctx, q, func(k kept) {
		a := arrive(k.Topic, k.Payload, k.Size)
		a.inbox = k.Number
		arrivals = append(arrivals, a)
	}, `SELECT number, size, topic, payload FROM ledger_inbox WHERE number = ANY ($1) ORDER BY number`, postgres.List(numbers))
	return arrivals, err
}
