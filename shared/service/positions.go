package service

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// The ledger commits a batch before the service acks it. So if the bus has an ack
// for a position that the database never saw, the database was restored: there is a gap.

// position is how far the database has seen a topic.
type position struct {
	Position    int64
	Gap         bool
	RewindUntil int64 // messages up to here come because of Rewind
	Rewind      *operation.Operation
}

func readPosition(ctx context.Context, q postgres.Querier, topic string) (position, error) {
	return postgres.One[position](ctx, q, `
		SELECT coalesce(position, 0), coalesce(gap, false), coalesce(rewind_until, 0),
		       CASE WHEN rewind IS NOT NULL THEN json_build_object('id', rewind) END
		FROM (SELECT) one LEFT JOIN ledger_positions ON topic = $1`, topic)
}

// advance notes that the database has seen a batch, and whether a gap lay before it.
func advance(ctx context.Context, q postgres.Querier, topic string, batch bus.Batch) error {
	last := batch.Acked
	for _, d := range batch.Deliveries {
		last = max(last, d.Position)
	}
	return postgres.Exec(ctx, q, `
		INSERT INTO ledger_positions AS p (topic, position, gap) VALUES ($1, $3, $2::bigint > 0)
		ON CONFLICT (topic) DO UPDATE SET gap = p.gap OR p.position < $2, position = greatest(p.position, $3)`,
		topic, batch.Acked, last)
}

// markRewound marks the messages that an operator's rewind brought, and those
// that may have been handled inside a gap.
func (s *Service) markRewound(
	ctx context.Context, tx *sql.Tx, topic string, batch bus.Batch, messages []ledger.Incoming,
) error {
	ours, err := readPosition(ctx, tx, topic)
	if err != nil {
		return err
	}
	if ours.Position < batch.Acked { // before this batch adds calls that are not in doubt
		ours.Gap = true
		if err := s.catchUp(ctx, tx, topic, batch.Acked); err != nil {
			return err
		}
	}
	for i := range messages {
		m := &messages[i]
		if batch.Deliveries[i].Position <= ours.RewindUntil {
			m.Operation = ours.Rewind
			m.InDoubt = true
		} else {
			m.InDoubt = m.Operation != nil && ours.Gap
		}
	}
	return nil
}

// catchUp moves the position up to an ack. If that is ahead, there is a gap, which
// puts in doubt the calls that were queued or pending in the backup.
func (s *Service) catchUp(ctx context.Context, tx *sql.Tx, topic string, acked int64) error {
	if err := s.lookForHoles(ctx, tx, topic, acked); err != nil { // no rewind will bring those
		return err
	}
	const isGap = `$2 > coalesce((SELECT position FROM ledger_positions WHERE topic = $1), 0)`
	statements := []string{
		// The queue comes first: its statement waits for a worker that is turning deliveries into pending calls.
		`UPDATE ledger_queue SET in_doubt = true WHERE ` + isGap,
		`UPDATE ledger_intents SET state = 'calling' WHERE state = 'pending' AND ` + isGap,
		`INSERT INTO ledger_gaps
		 SELECT $1, coalesce(position, 0) FROM (SELECT) one LEFT JOIN ledger_positions ON topic = $1
		 WHERE gap IS NOT TRUE AND ` + isGap + ` ON CONFLICT (topic) DO UPDATE SET after = excluded.after`,
	}
	for _, statement := range statements {
		if err := postgres.Exec(ctx, tx, statement, topic, acked); err != nil {
			return err
		}
	}
	return advance(ctx, tx, topic, bus.Batch{Acked: acked})
}
