package bus

import (
	"context"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

func (b *postgresBus) Acked(ctx context.Context, topic string) (map[string]int64, error) {
	if err := b.migrate(ctx); err != nil {
		return nil, err
	}
	type offset struct {
		Group string
		Acked int64
	}
	acked := map[string]int64{}
	err := postgres.Each(ctx, b.db, func(o offset) { acked[o.Group] = o.Acked },
		`SELECT consumer_group, acked FROM bus_offsets WHERE topic = $1`, topic)
	return acked, err
}

// Oldest passes over a time that has yet to come: a wrong clock wrote it, and the message is as old as the next.
func (b *postgresBus) Oldest(ctx context.Context, topic string, before time.Time, until int64) (Span, error) {
	return postgres.One[Span](ctx, b.db, `
		WITH newer AS (
			SELECT min(position) FROM bus_messages WHERE topic = $1 AND published_at BETWEEN $2 AND clock_timestamp()
		), old AS (
			SELECT max(position) FILTER (WHERE (position > (TABLE newer)) IS NOT TRUE) AS last,
			       count(*) FILTER (WHERE position > (TABLE newer)) AS blocked
			FROM bus_messages WHERE topic = $1 AND published_at < $2
		)
		SELECT coalesce(min(position), 0), coalesce(max(position), 0), count(*), (SELECT blocked FROM old)
		FROM bus_messages WHERE topic = $1 AND position <= $3 AND position <= (SELECT last FROM old)`,
		topic, before, until)
}

// bySubject is SQL for the messages of the topic $1 whose plain subject is in the column wanted.
// The OFFSET keeps the planner from reading the topic by its primary key.
const bySubject = `LATERAL (
	SELECT position, payload FROM (
		SELECT * FROM bus_messages WHERE bus_plain_subject(payload) COLLATE "C" = wanted OFFSET 0
	) of_any_topic WHERE topic = $1) found`

func (b *postgresBus) Find(ctx context.Context, topic string, users []string, visit func(int64, []byte)) error {
	if err := b.migrate(ctx); err != nil {
		return err
	}
	type found struct {
		Position int64
		Payload  []byte
	}
	return postgres.Each(pgtx.With(ctx, pgtx.ByIndex), b.db, func(f found) { visit(f.Position, f.Payload) }, `
		SELECT position, substring(payload FOR $3) FROM unnest(array_append($2::text[], '')) AS wanted, `+bySubject,
		topic, postgres.List(users), limits.MessageBytes)
}

func (b *postgresBus) Copies(ctx context.Context, topic string, payload []byte) ([]int64, error) {
	return postgres.Select[int64](pgtx.With(ctx, pgtx.ByIndex), b.db, `
		SELECT position FROM bus_plain_subject($2) AS wanted, `+bySubject+`
		WHERE substring(payload FOR $3) = $2 ORDER BY position`,
		topic, payload, limits.MessageBytes)
}

func (b *postgresBus) Prune(ctx context.Context, topic string, until int64) error {
	return postgres.Exec(pgtx.With(ctx, pgtx.ByIndex), b.db, `
		WITH gone AS (
			DELETE FROM bus_messages
			WHERE topic = $1 AND position <= $2
			AND position > coalesce((SELECT pruned FROM bus_removed WHERE topic = $1), 0)
		)
		INSERT INTO bus_removed AS r (topic, pruned) VALUES ($1, $2)
		ON CONFLICT (topic) DO UPDATE
		SET pruned = greatest(r.pruned, $2), erased = ARRAY(SELECT e FROM unnest(r.erased) e WHERE e > $2 ORDER BY e)`,
		topic, until)
}

func (b *postgresBus) Erase(ctx context.Context, topic string, positions []int64) error {
	return postgres.Exec(ctx, b.db, `
		WITH gone AS (DELETE FROM bus_messages WHERE topic = $1 AND position = ANY ($2))
		INSERT INTO bus_removed AS r (topic, erased) VALUES ($1, ARRAY(SELECT unnest($2) ORDER BY 1))
		ON CONFLICT (topic) DO UPDATE
		SET erased = ARRAY(SELECT DISTINCT unnest(r.erased || excluded.erased) ORDER BY 1)`,
		topic, postgres.List(positions))
}

func (b *postgresBus) Pruned(ctx context.Context, topic string) (int64, error) {
	r, err := b.removed(ctx, topic)
	return r.Pruned, err
}

func (b *postgresBus) removed(ctx context.Context, topic string) (removed, error) {
	type row struct {
		Pruned int64
		Erased pq.Int64Array
	}
	r, err := postgres.One[row](ctx, b.db,
		`SELECT coalesce(pruned, 0), erased::text FROM (SELECT) one LEFT JOIN bus_removed ON topic = $1`, topic)
	return removed{Pruned: r.Pruned, Erased: r.Erased}, err
}
