package bus

import (
	"context"
	"maps"
	"slices"

	"github.com/lib/pq"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
)

// This file and the two *_removal.go make both buses an inspect.Bus, which says what the methods mean.

func (*postgresBus) System() string { return "postgresql" }

func (b *postgresBus) Groups(ctx context.Context, topic string) ([]string, error) {
	return postgres.Select[string](ctx, b.db, `SELECT consumer_group FROM bus_offsets WHERE topic = $1`, topic)
}

func (b *postgresBus) Holes(ctx context.Context, topic string, after, until int64) ([]inspect.Hole, error) {
	holes, err := postgres.Select[inspect.Hole](pgtx.With(ctx, pgtx.ByIndex), b.db, `
		SELECT before + 1, position - 1 FROM (
			SELECT position, lag(position, 1, $2::bigint) OVER (ORDER BY position) AS before FROM (
				SELECT position FROM bus_messages WHERE topic = $1 AND position > $2 AND position <= $3
				UNION ALL SELECT coalesce((SELECT min(position) FROM bus_messages WHERE topic = $1 AND position > $3), head + 1)
				FROM bus_topics WHERE topic = $1) there
		) steps WHERE position > before + 1`, topic, after, max(after, until))
	if len(holes) == 0 {
		return nil, err
	}
	onPurpose, err := b.removed(ctx, topic)
	return onPurpose.cutFrom(holes), err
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

func (b *natsBus) Groups(ctx context.Context, topic string) ([]string, error) {
	acked, err := b.Acked(ctx, topic)
	return slices.Sorted(maps.Keys(acked)), err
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
	if len(holes) == 0 {
		return nil, nil
	}
	onPurpose, err := b.removed(ctx, topic, info.State)
	return onPurpose.cutFrom(holes), err
}

func (*natsBus) StrayTable(context.Context, string) (string, error) { return "", nil }

// removed is the positions of a topic whose messages were removed on purpose.
type removed struct {
	Pruned int64   `json:"pruned"` // all up to here
	Erased []int64 `json:"erased"` // single ones after that, in order
}

// cutFrom returns what is left of some holes without those positions.
func (r removed) cutFrom(holes []inspect.Hole) (left []inspect.Hole) {
	for _, h := range holes {
		h.First = max(h.First, r.Pruned+1)
		for i, _ := slices.BinarySearch(r.Erased, h.First); i < len(r.Erased) && r.Erased[i] <= h.Last; i++ {
			if r.Erased[i] > h.First {
				left = append(left, inspect.Hole{First: h.First, Last: r.Erased[i] - 1})
			}
			h.First = r.Erased[i] + 1
		}
		if h.First <= h.Last {
			left = append(left, h)
		}
	}
	return left
}
