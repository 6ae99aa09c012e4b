package ledger

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Retire says that a stopped contract will not run again, so that nothing more is queued for it.
type Retire struct {
	Consumer          string `json:"consumer" arg:"" help:"The contract, such as members@1."`
	operation.Request `embed:""`
}

func (l *Ledger) retire(ctx context.Context, r Retire) (operation.Operation, error) {
	name := strings.ToLower(text.Short(strings.TrimSpace(r.Consumer), limits.IDBytes))
	op, err := l.runOperation(ctx, r.Request, "retire", name, func(tx *sql.Tx, _ operation.Operation) error {
		live, err := postgres.One[bool](ctx, tx, `
			UPDATE ledger_contracts c SET retired_at = coalesce(retired_at, now())
			WHERE name = $1 RETURNING `+isLive, name)
		if err != nil {
			return problem.IfNoRows(err, "no contract "+text.Quote(name)+" has run on this database")
		}
		if live {
			return problem.Conflict(name + " is running; first restart every replica without it")
		}
		return nil
	})
	if err != nil {
		return op, err
	}
	_ = l.dropRetiredQueues(ctx) // keepRetiring finishes a long one
	return op, nil
}

func (l *Ledger) keepRetiring(ctx context.Context) {
	for ctx.Err() == nil {
		err := l.retireAbandoned(ctx)
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot retire the contracts that no replica runs", "error", err)
		}
		wait.Pause(ctx, time.Hour, nil)
	}
}

// retireAbandoned retires the contracts that have had messages waiting, and no replica, for limits.RetireAfter.
func (l *Ledger) retireAbandoned(ctx context.Context) error {
	names, err := postgres.Select[string](ctx, l.db, `
		UPDATE ledger_contracts c SET retired_at = now()
		WHERE retired_at IS NULL AND now() - make_interval(secs => $1) > ALL (
			SELECT alive_until FROM ledger_replicas WHERE consumer = c.name
			UNION ALL
			SELECT coalesce((SELECT at FROM ledger_queue WHERE consumer = c.name ORDER BY number LIMIT 1), now()))
		RETURNING name`, limits.RetireAfter.Seconds())
	if err != nil {
		return err
	}
	for _, name := range names {
		l.config.Log.Warn("a contract that no replica runs is retired", "consumer", name)
	}
	return l.dropRetiredQueues(ctx)
}

func (l *Ledger) dropRetiredQueues(ctx context.Context) error {
	for {
		dropped, err := postgres.Changed(ctx, l.db, `
			DELETE FROM ledger_queue WHERE (consumer, number) IN (
				SELECT name, q.number
				FROM ledger_contracts, LATERAL (SELECT number FROM ledger_queue WHERE consumer = name LIMIT $1) q
				WHERE retired_at IS NOT NULL)`, limits.Listed)
		if err != nil || !dropped {
			return err
		}
	}
}
