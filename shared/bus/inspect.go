package bus

import (
	"context"

	"github.com/lib/pq"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
)

// Inspector is what a bus can say about itself and its readers.
type Inspector interface {
	// System is the broker's name in a trace.
	System() string

	// Groups names every group that reads any topic, in order.
	Groups(ctx context.Context) ([]string, error)

	// Acked says, for each group that reads a topic, up to which position it has acked everything.
	Acked(ctx context.Context, topic string) (map[string]int64, error)

	// Backlog counts the messages of a topic that a group has not acked.
	Backlog(ctx context.Context, group, topic string) (int64, error)

	// Holes finds messages after a position that are gone from a topic, and were not removed on
	// purpose. It looks at least as far as until, and as the next message that is there.
	Holes(ctx context.Context, topic string, after, until int64) ([]Hole, error)

	// CheckSettings returns an error that wraps ErrSetting while a setting of the broker keeps a group from
	// reading its topics, or this process from publishing. It returns no other: a bus that is down shows no setting.
	CheckSettings(ctx context.Context, group string, reads, publishes []string) error

	// StrayTable names the table in which a stock watermill-sql publisher puts
	// a topic's messages, or is empty if there is none.
	StrayTable(ctx context.Context, topic string) (string, error)
}

// Hole is a run of positions whose messages are gone.
type Hole struct{ First, Last int64 }

func (*postgresBus) System() string { return "postgresql" }

func (b *postgresBus) Groups(ctx context.Context) ([]string, error) {
	if err := b.migrate(ctx); err != nil {
		return nil, err
	}
	return postgres.Select[string](ctx, b.db, `SELECT DISTINCT consumer_group FROM bus_offsets ORDER BY 1`)
}

func (b *postgresBus) Backlog(ctx context.Context, group, topic string) (int64, error) {
	progress, err := b.Progress(ctx, group, topic)
	return progress.Backlog, err
}

func (b *postgresBus) Holes(ctx context.Context, topic string, after, until int64) ([]Hole, error) {
	holes, err := postgres.Select[Hole](pgtx.With(ctx, pgtx.ByIndex), b.db, `
		SELECT before + 1, position - 1 FROM (
			SELECT position, lag(position, 1, $2::bigint) OVER (ORDER BY position) AS before FROM (
				SELECT position FROM bus_messages WHERE topic = $1 AND position > $2 AND position <= $3
				UNION ALL
				SELECT coalesce((SELECT min(position) FROM bus_messages WHERE topic = $1 AND position > $3), head + 1)
				FROM bus_topics WHERE topic = $1
			) there
		) steps
		WHERE position > before + 1`,
		topic, after, max(after, until))
	if err != nil {
		return nil, err
	}
	if len(holes) == 0 {
		return nil, nil
	}

	onPurpose, err := b.removed(ctx, topic)
	if err != nil {
		return nil, err
	}
	return onPurpose.cutFrom(holes), nil
}

func (*postgresBus) CheckSettings(context.Context, string, []string, []string) error { return nil }

func (b *postgresBus) StrayTable(ctx context.Context, topic string) (string, error) {
	table := "watermill_" + topic
	exists, err := postgres.One[bool](ctx, b.db, `SELECT to_regclass($1) IS NOT NULL`, pq.QuoteIdentifier(table))
	if err != nil || !exists {
		return "", err
	}
	return table, nil
}

func (*natsBus) System() string { return "nats" }

func (b *natsBus) Backlog(ctx context.Context, group, topic string) (int64, error) {
	progress, err := b.Progress(ctx, group, topic)
	return progress.Backlog, err
}

func (b *natsBus) Holes(ctx context.Context, topic string, after, _ int64) ([]Hole, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.State.NumDeleted > 0 {
		info, err = stream.Info(ctx, jetstream.WithDeletedDetails(true))
		if err != nil {
			return nil, err
		}
	}

	holes := holesInStream(info.State, max(after, int64(info.Config.FirstSeq)-1)) // it may not count from 1
	if len(holes) == 0 {
		return nil, nil
	}

	onPurpose, err := b.removed(ctx, topic, info.State)
	if err != nil {
		return nil, err
	}
	return onPurpose.cutFrom(holes), nil
}

// holesInStream lists all that a stream lacks after a position, whether it was removed on purpose or not.
func holesInStream(state jetstream.StreamState, after int64) []Hole {
	var holes []Hole
	if first := int64(state.FirstSeq); first > after+1 { // a purge, or the stream's limits
		holes = append(holes, Hole{First: after + 1, Last: first - 1})
	}
	for _, deleted := range state.Deleted {
		position := int64(deleted)
		last := len(holes) - 1
		switch {
		case last >= 0 && holes[last].Last == position-1:
			holes[last].Last = position
		case position > after:
			holes = append(holes, Hole{First: position, Last: position})
		}
	}
	return holes
}

func (*natsBus) StrayTable(context.Context, string) (string, error) { return "", nil }
