package ledger

import (
	"context"
	"database/sql"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/removal"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
)

// This file is the bus's part of prune and forget. The core does the database's.

func (l *Ledger) onBus(topic string) removal.Topic {
	return removal.Topic{Bus: inspect.Of(l.s.Bus), Name: topic, Group: l.s.Name}
}

func (l *Ledger) pruneBus(ctx context.Context, run *retention.Run) error {
	topics, err := l.core.Topics(ctx)
	for i := 0; i < len(topics) && err == nil; i++ {
		var status topicStatus
		if status, err = l.askBus(ctx, topics[i]); status.gap {
			run.Spared[topics[i]] = "this database has a gap, and a rewind needs them"
		}
		if err == nil {
			err = l.onBus(topics[i]).Prune(ctx, run)
		}
	}
	return err
}

// noteNeverRead tells a service that has yet to read a topic that its start is gone.
func (l *Ledger) noteNeverRead(ctx context.Context, topic string) error {
	pruned, err := inspect.Of(l.s.Bus).Pruned(ctx, topic)
	if err != nil || pruned == 0 {
		return err
	}
	news, err := postgres.Changed(ctx, l.s.DB, `
		INSERT INTO ledger_gone AS t (topic, never_read) VALUES ($1, $2) ON CONFLICT (topic) DO UPDATE SET never_read = $2 WHERE t.never_read < $2`, topic, pruned)
	if news {
		l.s.Log.Warn("the bus has pruned the start of this topic, so this service will not get those messages; their sender may be able to resend them",
			"topic", topic, "pruned", pruned)
	}
	return err
}

// Forget erases a user's messages of one type from the ledger and from the bus,
// and keeps later ones from every handler. First it waits a bounded time for them
// to be handled. In the same transaction, erase deletes what the handlers have
// stored, and says how many rows, or returns sql.ErrNoRows if it knows no such user.
func (l *Ledger) Forget(
	ctx context.Context, f retention.Forget, eventType string, erase func(ctx context.Context, tx *sql.Tx, user string) (int64, error),
) (result retention.Forgotten, _ error) {
	user, op, err := f.Begin()
	if err != nil {
		return result, err
	}
	onBus := removal.Erasure{Topic: l.onBus(eventType), Subject: user, IsAbout: func(payload []byte) bool { return l.core.IsAbout(eventType, user, payload) }}
	if _, err := onBus.AwaitRead(ctx); err != nil {
		return result, err
	}
	kept, err := l.core.Forget(ctx, eventType, user, func(tx *sql.Tx) (err error) {
		if err = RecordOperation(ctx, tx, op); err == nil {
			result.Rows, err = erase(ctx, tx, user)
		}
		return err
	})
	if result.User, result.Rows = user, result.Rows+kept; err == nil {
		result.BusMessages, err = onBus.Erase(ctx)
	}
	return result, err
}
