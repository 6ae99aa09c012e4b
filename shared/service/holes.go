package service

import (
	"context"
	"database/sql"
	"slices"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// A hole is messages that were gone from the bus when their turn came. Nothing
// here can bring them back, so it is reported until an operator clears it.

// skipsTo is the last position that a batch reaches by passing over another, or 0.
// On JetStream, another replica may have what was passed over.
func skipsTo(batch bus.Batch) (position int64) {
	next := batch.Acked + 1
	for _, d := range batch.Deliveries {
		if d.Position > next {
			position = d.Position
		}
		next = d.Position + 1
	}
	return position
}

// lookForHoles asks the bus about what this database has yet to see: the next
// message, and at least all up to a position. What was deleted after it was read is no hole.
func (s *Service) lookForHoles(ctx context.Context, q postgres.Querier, topic string, until int64) error {
	ours, err := readPosition(ctx, q, topic)
	if err != nil {
		return err
	}
	holes, err := s.Bus.Holes(ctx, topic, ours.Position, until)
	if len(holes) == 0 {
		return err
	}
	// Read it again: a stream may drop what has been acked meanwhile.
	ours, err = readPosition(ctx, q, topic)
	if err != nil {
		return err
	}
	holes = slices.DeleteFunc(holes, func(h bus.Hole) bool { return h.First <= ours.Position })
	return recordHoles(ctx, q, topic, holes)
}

// recordHoles adds what is not known yet. A hole that has grown since it was cleared is a new one, from there on.
func recordHoles(ctx context.Context, q postgres.Querier, topic string, holes []bus.Hole) error {
	if len(holes) == 0 {
		return nil
	}
	firsts := postgres.Array(holes, func(h bus.Hole) int64 { return h.First })
	lasts := postgres.Array(holes, func(h bus.Hole) int64 { return h.Last })
	return postgres.Exec(ctx, q, `
		WITH found AS (
			SELECT range_agg(int8range(first, last, '[]')) FROM unnest($2::bigint[], $3::bigint[]) AS h (first, last)
		), known AS (
			SELECT coalesce(range_agg(int8range(first, last, '[]')), '{}') FROM ledger_holes WHERE topic = $1
		)
		INSERT INTO ledger_holes (topic, first, last)
		SELECT $1, lower(run), upper(run) - 1 FROM unnest((TABLE found) - (TABLE known)) AS run
		ON CONFLICT DO NOTHING`, topic, firsts, lasts)
}

// missing counts the messages in a topic's holes that nobody has cleared.
func (s *Service) missing(ctx context.Context, topic string) (int64, error) {
	return postgres.One[int64](ctx, s.DB, `
		SELECT coalesce(sum(last - first + 1), 0) FROM ledger_holes WHERE topic = $1 AND cleared IS NULL`, topic)
}

func (s *Service) clearHoles(ctx context.Context, r operation.Request) (operation.Operation, error) {
	op, err := r.Begin("clear-holes", "all topics")
	if err != nil {
		return op, err
	}
	return op, postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		err := postgres.Exec(ctx, tx, `UPDATE ledger_holes SET cleared = $1 WHERE cleared IS NULL`, op.ID)
		if err != nil {
			return err
		}
		return s.Record(ctx, tx, op)
	})
}

// strayWarning is empty unless messages for a topic lie where this bus does not read.
func (s *Service) strayWarning(ctx context.Context, topic string) (string, error) {
	table, err := s.Bus.StrayTable(ctx, topic)
	if err != nil || table == "" {
		return "", err
	}
	return "the bus's database has the table " + table + ", which a stock watermill-sql publisher fills and " +
		"nobody here reads; publish its messages through the package bus, and drop it", nil
}
