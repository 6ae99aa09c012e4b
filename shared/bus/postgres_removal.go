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

func (b *postgresBus) Oldest(ctx context.Context, topic string, before time.Time, until int64) (Span, error) {
	return postgres.One[Span](ctx, b.db, `
		SELECT coalesce(min(position), 0), coalesce(max(position), 0), count(*) FROM bus_messages
		WHERE topic = $1 AND published_at < $2 AND position <= least(
			$3::bigint,
			(SELECT min(position) - 1 FROM bus_messages WHERE topic = $1 AND published_at >= $2)
		)`,
		topic, before, until)
}

func (b *postgresBus) Find(
	ctx context.Context, topic string, after int64, lowerCase string, visit func(int64, []byte),
) (int64, error) {
	type found struct {
		Position int64
		Payload  []byte
	}
	head, err := postgres.One[int64](ctx, b.db,
		`SELECT coalesce((SELECT head FROM bus_topics WHERE topic = $1), 0)`, topic)
	if err != nil {
		return 0, err
	}
	return head, postgres.Each(ctx, b.db, func(f found) { visit(f.Position, f.Payload) }, `
		SELECT position, substring(payload FOR $5) FROM bus_messages WHERE topic = $1 AND position > $2 AND position <= $3
		AND strpos(lower(encode(substring(payload FOR $5), 'escape') COLLATE "C"), $4) > 0 ORDER BY position`,
		topic, after, head, lowerCase, limits.MessageBytes)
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
