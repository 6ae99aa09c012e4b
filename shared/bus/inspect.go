package bus

import (
	"context"

	"github.com/lib/pq"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
)

// This file makes both buses an inspect.Bus, which says what the methods mean.

func (*postgresBus) System() string { return "postgresql" }

func (b *postgresBus) Groups(ctx context.Context, topic string) ([]string, error) {
	return postgres.Select[string](ctx, b.db, `SELECT consumer_group FROM bus_offsets WHERE topic = $1`, topic)
}

func (b *postgresBus) Holes(ctx context.Context, topic string, after, until int64) ([]inspect.Hole, error) {
	return postgres.Select[inspect.Hole](pgtx.With(ctx, pgtx.ByIndex), b.db, `
		SELECT before + 1, position - 1 FROM (
			SELECT position, lag(position, 1, $2::bigint) OVER (ORDER BY position) AS before FROM (
				SELECT position FROM bus_messages WHERE topic = $1 AND position > $2 AND position <= $3
				UNION ALL SELECT coalesce((SELECT min(position) FROM bus_messages WHERE topic = $1 AND position > $3), head + 1)
				FROM bus_topics WHERE topic = $1) there
		) steps WHERE position > before + 1`, topic, after, max(after, until))
}

func (b *postgresBus) StrayTable(ctx context.Context, topic string) (string, error) {
	table := "watermill_" + topic
	exists, err := postgres.One[bool](ctx, b.db, `SELECT to_regclass($1) IS NOT NULL`, pq.QuoteIdentifier(table))
	if !exists {
		table = ""
	}
	return table, err
}

func (*natsBus) System() string { return "nats" }

func (b *natsBus) Groups(ctx context.Context, topic string) (groups []string, _ error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, err
	}
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		groups = append(groups, name)
	}
	return groups, names.Err()
}

func (b *natsBus) Holes(ctx context.Context, topic string, after, _ int64) (holes []inspect.Hole, _ error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.State.NumDeleted > 0 {
		if info, err = stream.Info(ctx, jetstream.WithDeletedDetails(true)); err != nil {
			return nil, err
		}
	}
	if first := int64(info.State.FirstSeq); first > after+1 { // a purge, or the stream's limits
		holes = append(holes, inspect.Hole{First: after + 1, Last: first - 1})
	}
	for _, deleted := range info.State.Deleted {
		switch position, last := int64(deleted), len(holes)-1; {
		case last >= 0 && holes[last].Last == position-1:
			holes[last].Last = position
		case position > after:
			holes = append(holes, inspect.Hole{First: position, Last: position})
		}
	}
	return holes, nil
}

func (*natsBus) StrayTable(context.Context, string) (string, error) { return "", nil }
