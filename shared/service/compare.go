package service

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// The service compares its positions with the bus's at the start, every ten
// seconds, and before an external call that is unsafe to repeat.

// compareAtStart comes before the first batch and the first call, since a restore
// puts some calls in doubt. It says whether the bus has answered.
func (s *Service) compareAtStart(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, limits.ConnectTime)
	defer cancel()
	return s.comparePositions(ctx) == nil
}

func (s *Service) watchPositions(ctx context.Context) error {
	for {
		wait.Pause(ctx, 10*limits.Poll, nil)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the service is stopping
		}
		if err := s.comparePositions(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot compare the ledger with the bus", "error", err)
		}
	}
}

func (s *Service) comparePositions(ctx context.Context) error {
	for _, topic := range s.Ledger.Types() {
		if err := s.lookForHoles(ctx, s.DB, topic, 0); err != nil {
			return fmt.Errorf("compare positions in %s: %w", topic, err)
		}
		if err := s.comparePosition(ctx, topic); err != nil {
			return fmt.Errorf("compare positions in %s: %w", topic, err)
		}
		s.logLosses(ctx, topic)
	}
	return nil
}

func (s *Service) comparePosition(ctx context.Context, topic string) error {
	ours, err := readPosition(ctx, s.DB, topic)
	if err != nil {
		return err
	}
	theirs, err := s.Bus.Progress(ctx, s.Name, topic)
	if err != nil {
		return err
	}
	switch {
	case theirs.Head < ours.Position:
		s.Log.Warn("the bus holds fewer messages than were read from it: it was restored or replaced; "+
			"have the senders resend all", "topic", topic)
		return postgres.Exec(ctx, s.DB, `
			WITH reused AS (DELETE FROM ledger_holes WHERE topic = $1 AND last > $2)
			UPDATE ledger_positions SET position = $2, rewind_until = 0 WHERE topic = $1`, topic, theirs.Read)
	case theirs.Acked > ours.Position: // or a batch has just committed, which catchUp sees
		return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error { return s.catchUp(ctx, tx, topic, theirs.Acked) })
	case ours.Position == 0:
		return s.noteNeverRead(ctx, topic)
	case ours.RewindUntil > 0 && theirs.Acked >= ours.RewindUntil: // a rewind is done, unless it is only just starting
		return postgres.Exec(ctx, s.DB, `
			UPDATE ledger_positions SET rewind_until = 0 FROM ledger_operations o
			WHERE topic = $1 AND rewind = $2 AND o.id = rewind AND o.at < now() - interval '1 minute'`,
			topic, ours.Rewind.ID)
	}
	return nil
}

// noteNeverRead tells a service that has yet to read a topic that its start is gone.
func (s *Service) noteNeverRead(ctx context.Context, topic string) error {
	pruned, err := s.Bus.Pruned(ctx, topic)
	if err != nil || pruned == 0 {
		return err
	}
	isNews, err := postgres.Changed(ctx, s.DB, `
		INSERT INTO ledger_gone AS t (topic, never_read) VALUES ($1, $2)
		ON CONFLICT (topic) DO UPDATE SET never_read = $2 WHERE t.never_read < $2`, topic, pruned)
	if err != nil {
		return err
	}
	if isNews {
		s.Log.Warn("the bus has pruned the start of this topic, so this service will not get those messages; "+
			"their sender may be able to resend them", "topic", topic, "pruned", pruned)
	}
	return nil
}

// logLosses says what needs an operator. What it cannot read now, it says the next time.
func (s *Service) logLosses(ctx context.Context, topic string) {
	if missing, _ := s.missing(ctx, topic); missing > 0 {
		s.Log.Error("hole: messages were gone from the bus before they were read; "+
			"have their senders resend, then run "+s.Name+" clear-holes", "topic", topic, "missing", missing)
	}
	if warning, _ := s.strayWarning(ctx, topic); warning != "" {
		s.Log.Warn(warning, "topic", topic)
	}
	if ours, _ := readPosition(ctx, s.DB, topic); ours.Gap {
		s.Log.Error("gap: the bus has acks for messages that this database lacks, as after a restore; "+
			"run "+s.Name+" rewind", "topic", topic)
	}
}
