package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// Replicas share a subscription, and may run different contracts. So each enters
// its contracts in the database, where the one that gets a message finds them all.
// A contract is running while a replica says so, then stopped, until an operator retires it.

// isLive is SQL about the row c of ledger_contracts.
const isLive = `EXISTS (SELECT FROM ledger_replicas WHERE consumer = c.name AND alive_until > now())`

// health is what a process tells the others about one of its consumers.
type health struct {
	mu                   sync.Mutex
	progressed           time.Time
	trouble, callTrouble string
}

func (h *health) update(change func(*health)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(h)
}

func (h *health) noteProgress() {
	h.update(func(h *health) {
		h.progressed = time.Now()
		h.trouble = ""
	})
}

func (h *health) isInTrouble() (troubled bool) {
	h.update(func(h *health) { troubled = h.trouble != "" })
	return troubled
}

func (h *health) noteTrouble(err error) {
	h.update(func(h *health) { h.trouble = text.Short(err.Error(), 300) })
}

// register enters the contracts that are new or were retired.
func (l *Ledger) register(ctx context.Context) error {
	for _, c := range l.enabled() {
		if err := l.registerContract(ctx, c); err != nil {
			return fmt.Errorf("enter the contract %s: %w", c.name, err)
		}
	}
	return nil
}

func (l *Ledger) registerContract(ctx context.Context, c *consumer) error {
	type entry struct {
		Same    bool
		Retired *time.Time
	}
	known, err := postgres.One[entry](ctx, l.db, `
		WITH forgotten AS (
			DELETE FROM ledger_replicas WHERE consumer = $1 AND alive_until < now() - interval '1 minute'
		)
		SELECT (topic, effect, unguarded) = ($2, $3, $4), retired_at FROM ledger_contracts WHERE name = $1`,
		c.name, c.eventType, c.effect, c.unguarded)
	switch {
	case errors.Is(err, sql.ErrNoRows): // it is new
	case err != nil:
		return err
	case known.Retired != nil:
		l.config.Log.Warn("this contract was retired; only a replay gives it the messages that it has missed",
			"consumer", c.name, "retired", known.Retired)
	case known.Same:
		return nil
	}

	// The lock waits for the batches that began without this contract. So each
	// message is either in the inbox now, where a replay finds it, or will be queued.
	return pgtx.Run(ctx, l.db, `LOCK `+betweenBatches, func(tx *sql.Tx) error {
		return postgres.Exec(ctx, tx, `
			INSERT INTO ledger_contracts VALUES ($1, $2, $3, $4)
			ON CONFLICT (name) DO UPDATE SET topic = $2, effect = $3, unguarded = $4, retired_at = NULL`,
			c.name, c.eventType, c.effect, c.unguarded)
	})
}

// sayAlive vouches for this process for a while, and wakes the workers whose queue has something.
func (l *Ledger) sayAlive(ctx context.Context, lease time.Duration) (registered bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ConnectTime)
	defer cancel()
	var names, troubles []string
	var idle []int64
	enabled := l.enabled()
	for _, c := range enabled {
		c.health.update(func(h *health) {
			names = append(names, c.name)
			idle = append(idle, time.Since(h.progressed).Milliseconds())
			troubles = append(troubles, strings.Trim(h.trouble+"; "+h.callTrouble, "; "))
		})
	}
	type state struct {
		Index                        int
		Registered, Untried, Waiting bool
	}
	registered = true
	err = postgres.Each(pgtx.With(ctx, pgtx.ByIndex+`SET LOCAL synchronous_commit = off;`), l.db, func(s state) {
		registered = registered && s.Registered
		if s.Untried {
			wait.Wake(enabled[s.Index].hasQueue)
		}
		if s.Waiting {
			wait.Wake(l.hasRetries)
		}
	}, `
		WITH own AS (
			SELECT * FROM unnest($3::text[], $4::bigint[], $5::text[]) WITH ORDINALITY AS own (name, idle, trouble, n)
		), renewed AS (
			INSERT INTO ledger_replicas
			SELECT name, $1, now() + make_interval(secs => $2), now() - idle * interval '1 ms', trouble FROM own
			ON CONFLICT (consumer, replica) DO UPDATE
			SET alive_until = excluded.alive_until, progressed_at = excluded.progressed_at, trouble = excluded.trouble
		)
		SELECT n - 1, EXISTS (SELECT FROM ledger_contracts WHERE name = own.name AND retired_at IS NULL),
		       (SELECT min(number) FROM ledger_queue WHERE consumer = own.name AND `+isUntried+`) IS NOT NULL,
		       (SELECT min(due_at) FROM ledger_queue WHERE consumer = own.name AND `+isWaiting+`) IS NOT NULL
		FROM own`,
		l.replica, lease.Seconds(), postgres.List(names), postgres.List(idle), postgres.List(troubles))
	return registered, err
}

func (l *Ledger) stayAlive(ctx context.Context) {
	for ctx.Err() == nil {
		err := l.renew(ctx)
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot tell the database that this replica is alive; trying again", "error", err)
		}
		wait.Pause(ctx, limits.Poll, nil)
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Poll)
	defer cancel()
	_, _ = l.sayAlive(leaving, 0) // or else the lease runs out
}

func (l *Ledger) renew(ctx context.Context) error {
	registered, err := l.sayAlive(ctx, limits.ReplicaLease)
	if err != nil || registered {
		return err
	}
	return l.register(ctx) // the database was restored under this process
}
