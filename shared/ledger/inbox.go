package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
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

// keep stores the bytes that the inbox lacks and gives each arrival its number
// there. It returns which consumers have seen these messages before.
func keep(ctx context.Context, tx *sql.Tx, arrivals []*arrival) (map[sighting]bool, error) {
	seen, numbers := map[sighting]bool{}, make(map[digest]int64, len(arrivals))
	// A second round follows only if another transaction stored the same bytes meanwhile.
	for missing := distinct(arrivals, numbers); len(missing) > 0; missing = distinct(missing, numbers) {
		if err := lookUp(ctx, tx, missing, numbers, seen); err != nil {
			return nil, err
		}
		if err := store(ctx, tx, distinct(missing, numbers), numbers); err != nil {
			return nil, err
		}
	}
	for _, a := range arrivals {
		a.inbox = numbers[a.digest]
	}
	return seen, nil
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

func lookUp(ctx context.Context, tx *sql.Tx, arrivals []*arrival, numbers map[digest]int64, seen map[sighting]bool) error {
	named, subjects := make(map[identity]bool, len(arrivals)), make(map[digest]string, len(arrivals))
	var nameless []*arrival
	for _, a := range arrivals {
		if subjects[a.digest] = a.about; a.ID == "" {
			nameless = append(nameless, a)
		} else {
			named[a.identity()] = true
		}
	}
	identities := slices.Collect(maps.Keys(named))
	type kept struct {
		Number     int64
		ID, Source string
		Digest     []byte
		NoSubject  bool
		JudgedBy   string
	}
	var learned []kept
	// OFFSET 0 keeps the look-up on the index, whatever the statistics say.
	err := postgres.Each(ctx, tx, func(k kept) {
		numbers[digest(k.Digest)] = k.Number
		for consumer := range strings.FieldsSeq(k.JudgedBy) {
			seen[sightingOf(consumer, identity{k.ID, k.Source}, k.Number)] = true
		}
		if k.NoSubject && subjects[digest(k.Digest)] != "" {
			learned = append(learned, k)
		}
	}, `
		SELECT number, id, source, digest, subject IS NULL,
		       (SELECT coalesce(string_agg(DISTINCT consumer, ' '), '') FROM ledger_evidence WHERE inbox = i.number)
		FROM (
			SELECT i.* FROM unnest($1::text[], $2::text[]) AS k (id, source), LATERAL (
				SELECT number, id, source, digest, subject FROM ledger_inbox WHERE id = k.id AND source = k.source OFFSET 0) i
			UNION ALL
			SELECT number, id, source, digest, subject FROM ledger_inbox WHERE id = '' AND source = '' AND digest = ANY ($3::bytea[])
		) i`,
		postgres.Array(identities, func(i identity) string { return i.id }),
		postgres.Array(identities, func(i identity) string { return i.source }),
		postgres.Array(nameless, func(a *arrival) []byte { return a.digest[:] }))
	if err != nil || len(learned) == 0 {
		return err
	}
	// A newer contract has read whom a message without a subject is about.
	return postgres.Exec(ctx, tx, `
		UPDATE ledger_inbox i SET subject = l.subject
		FROM unnest($1::bigint[], $2::text[]) AS l (number, subject) WHERE i.number = l.number`,
		postgres.Array(learned, func(k kept) int64 { return k.Number }),
		postgres.Array(learned, func(k kept) string { return subjects[digest(k.Digest)] }))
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
