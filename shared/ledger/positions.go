package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// The ledger commits a batch before it acks it. So if the bus has an ack for a
// position that the ledger never saw, this database was restored: there is a gap.

type position struct {
	Position    int64
	Gap         bool
	RewindUntil int64
	Rewind      *operation.Operation
}

func readPosition(ctx context.Context, q postgres.Querier, topic string) (position, error) {
	return postgres.One[position](ctx, q, `
		SELECT coalesce(position, 0), coalesce(gap, false), coalesce(rewind_until, 0),
		       CASE WHEN rewind IS NOT NULL THEN json_build_object('id', rewind) END
		FROM (SELECT) one LEFT JOIN ledger_positions ON topic = $1`, topic)
}

// markRewound marks the messages that an operator's rewind brought, and those
// that may have been handled inside a gap.
func (l *Ledger) markRewound(ctx context.Context, tx *sql.Tx, topic string, batch bus.Batch, messages []core.Incoming) error {
	p, err := readPosition(ctx, tx, topic)
	if err == nil && p.Position < batch.Acked { // before this batch adds intents that are not in doubt
		p.Gap, err = true, l.catchUp(ctx, tx, topic, batch.Acked)
	}
	for i := range messages {
		if m := &messages[i]; batch.Deliveries[i].Position <= p.RewindUntil {
			m.Operation, m.InDoubt = p.Rewind, true
		} else {
			m.InDoubt = m.Operation != nil && p.Gap
		}
	}
	return err
}

// catchUp moves the position up to an ack. If that is ahead, there is a gap, which
// puts in doubt the calls that were queued or pending in the backup. The queue comes
// first: its statement waits for a worker that is turning deliveries into pending calls.
func (l *Ledger) catchUp(ctx context.Context, tx *sql.Tx, topic string, acked int64) error {
	const gap = `$2 > coalesce((SELECT position FROM ledger_positions WHERE topic = $1), 0)`
	err := l.lookForHoles(ctx, tx, topic, acked) // no rewind will bring those
	for _, doubt := range []string{`UPDATE ledger_queue SET in_doubt = true WHERE `, `UPDATE ledger_intents SET state = 'calling' WHERE state = 'pending' AND `} {
		if err == nil {
			err = postgres.Exec(ctx, tx, doubt+gap, topic, acked)
		}
	}
	if err == nil {
		err = postgres.Exec(ctx, tx, `
			INSERT INTO ledger_gaps SELECT $1, coalesce(position, 0) FROM (SELECT) one LEFT JOIN ledger_positions ON topic = $1
			WHERE gap IS NOT TRUE AND `+gap+` ON CONFLICT (topic) DO UPDATE SET after = excluded.after`, topic, acked)
	}
	if err != nil {
		return err
	}
	return advance(ctx, tx, topic, bus.Batch{Acked: acked})
}

// advance notes that the ledger has seen a batch, and whether a gap lay before it.
func advance(ctx context.Context, q postgres.Querier, topic string, batch bus.Batch) error {
	last := batch.Acked
	for _, sent := range batch.Deliveries {
		last = max(last, sent.Position)
	}
	return postgres.Exec(ctx, q, `
		INSERT INTO ledger_positions AS p (topic, position, gap) VALUES ($1, $3, $2::bigint > 0)
		ON CONFLICT (topic) DO UPDATE SET gap = p.gap OR p.position < $2, position = greatest(p.position, $3)`,
		topic, batch.Acked, last)
}

func (l *Ledger) watchPositions(ctx context.Context) error {
	for bus.Pause(ctx, 10*limits.Poll, nil); ctx.Err() == nil; bus.Pause(ctx, 10*limits.Poll, nil) {
		if err := l.comparePositions(ctx); err != nil && ctx.Err() == nil {
			l.s.Log.Warn("cannot compare the ledger with the bus", "error", err)
		}
	}
	return nil
}

func (l *Ledger) comparePositions(ctx context.Context) error {
	for _, topic := range l.core.Types() {
		err := l.lookForHoles(ctx, l.s.DB, topic, 0)
		if err == nil {
			err = l.comparePosition(ctx, topic)
		}
		if err != nil {
			return fmt.Errorf("compare positions in %s: %w", topic, err)
		}
		if missing, _ := l.missing(ctx, topic); missing > 0 {
			l.s.Log.Error("hole: messages were gone from the bus before they were read; have their senders resend, then run "+l.s.Name+" clear-holes",
				"topic", topic, "missing", missing)
		}
		if warning, _ := l.strayWarning(ctx, topic); warning != "" {
			l.s.Log.Warn(warning, "topic", topic)
		}
		if ours, err := readPosition(ctx, l.s.DB, topic); err == nil && ours.Gap {
			l.s.Log.Error("gap: the bus has acks for messages that this database lacks, as after a restore; run "+l.s.Name+" rewind", "topic", topic)
		}
	}
	return nil
}

func (l *Ledger) comparePosition(ctx context.Context, topic string) error {
	ours, err := readPosition(ctx, l.s.DB, topic)
	if err != nil {
		return err
	}
	theirs, err := l.s.Bus.Progress(ctx, l.s.Name, topic)
	switch {
	case err != nil:
		return err
	case theirs.Head < ours.Position:
		l.s.Log.Warn("the bus holds fewer messages than were read from it: it was restored or replaced; have the senders resend all", "topic", topic)
		err = postgres.Exec(ctx, l.s.DB, `
			WITH reused AS (DELETE FROM ledger_holes WHERE topic = $1 AND last > $2)
			UPDATE ledger_positions SET position = $2, rewind_until = 0 WHERE topic = $1`, topic, theirs.Read)
	case theirs.Acked > ours.Position: // or a batch has just committed, which catchUp sees
		err = postgres.InTx(ctx, l.s.DB, func(tx *sql.Tx) error { return l.catchUp(ctx, tx, topic, theirs.Acked) })
	case ours.Position == 0:
		err = l.noteNeverRead(ctx, topic)
	case ours.RewindUntil > 0 && theirs.Acked >= ours.RewindUntil: // a rewind is done, unless it is only just starting
		err = postgres.Exec(ctx, l.s.DB, `
			UPDATE ledger_positions SET rewind_until = 0 FROM ledger_operations o
			WHERE topic = $1 AND rewind = $2 AND o.id = rewind AND o.at < now() - interval '1 minute'`, topic, ours.Rewind.ID)
	}
	return err
}
