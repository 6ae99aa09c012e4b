package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Replicas share a subscription, and may run different contracts. So each enters
// its contracts in the database, where the one that gets a message finds them all.
// A contract is running while a replica says so, then stopped, and at last retired.

// isLive is SQL about the row c of ledger_contracts.
const isLive = `EXISTS (SELECT FROM ledger_replicas WHERE consumer = c.name AND alive_until > now())`

// health is what a process tells the others about one of its consumers.
type health struct {
	mu                   sync.Mutex
	progressed           time.Time
	trouble, callTrouble string

	firstRefused, lastRefused time.Time // a run of the errors that blame is patient with
}

func (h *health) update(change func(*health)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(h)
}

func (h *health) noteProgress() {
	h.update(func(h *health) { h.progressed, h.trouble = time.Now(), "" })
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
		known, err := postgres.Select[struct {
			Same    bool
			Retired *time.Time
		}](ctx, l.db, `
			WITH forgotten AS (DELETE FROM ledger_replicas WHERE consumer = $1 AND alive_until < now() - interval '1 minute')
			SELECT (topic, effect, unguarded) = ($2, $3, $4), retired_at FROM ledger_contracts WHERE name = $1`,
			c.name, c.eventType, c.effect, c.unguarded)
		if len(known) == 1 && known[0].Retired != nil {
			l.config.Log.Warn("this contract was retired; only a replay gives it the messages that it has missed", "consumer", c.name, "retired", known[0].Retired)
		}
		if err == nil && (len(known) == 0 || !known[0].Same || known[0].Retired != nil) {
			// The lock waits for the batches that began without this contract. So each
			// message is either in the inbox now, where a replay finds it, or will be queued.
			err = pgtx.Run(ctx, l.db, `LOCK ledger_contracts IN EXCLUSIVE MODE`, func(tx *sql.Tx) error {
				return postgres.Exec(ctx, tx, `
					INSERT INTO ledger_contracts VALUES ($1, $2, $3, $4)
					ON CONFLICT (name) DO UPDATE SET topic = $2, effect = $3, unguarded = $4, retired_at = NULL`,
					c.name, c.eventType, c.effect, c.unguarded)
			})
		}
		if err != nil {
			return fmt.Errorf("enter the contract %s: %w", c.name, err)
		}
	}
	return nil
}

// sayAlive vouches for this process for a while, and wakes the consumers whose queue has work.
func (l *Ledger) sayAlive(ctx context.Context, lease time.Duration) (registered bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ConnectTime)
	defer cancel()
	var names, troubles []string
	var idle []int64
	enabled := l.enabled()
	for _, c := range enabled {
		c.health.update(func(h *health) {
			names, idle = append(names, c.name), append(idle, time.Since(h.progressed).Milliseconds())
			troubles = append(troubles, strings.Trim(h.trouble+"; "+h.callTrouble, "; "))
		})
	}
	type state struct {
		Index            int
		Registered, Work bool
	}
	registered = true
	err = postgres.Each(pgtx.With(ctx, pgtx.ByIndex+`SET LOCAL synchronous_commit = off;`), l.db, func(s state) {
		if registered = registered && s.Registered; s.Work {
			wait.Wake(enabled[s.Index].hasQueue)
		}
	}, `
		WITH own AS (
			SELECT * FROM unnest($3::text[], $4::bigint[], $5::text[]) WITH ORDINALITY AS own (name, idle, trouble, n)
		), renewed AS (
			INSERT INTO ledger_replicas SELECT name, $1, now() + make_interval(secs => $2), now() - idle * interval '1 ms', trouble FROM own
			ON CONFLICT (consumer, replica) DO UPDATE
			SET alive_until = excluded.alive_until, progressed_at = excluded.progressed_at, trouble = excluded.trouble
		)
		SELECT n - 1, EXISTS (SELECT FROM ledger_contracts WHERE name = own.name AND retired_at IS NULL),
		       (SELECT true FROM ledger_queue WHERE consumer = own.name LIMIT 1) IS NOT NULL FROM own`,
		l.replica, lease.Seconds(), postgres.List(names), postgres.List(idle), postgres.List(troubles))
	return registered, err
}

func (l *Ledger) stayAlive(ctx context.Context) {
	for ; ctx.Err() == nil; wait.Pause(ctx, limits.Poll, nil) {
		registered, err := l.sayAlive(ctx, limits.ReplicaLease)
		if err == nil && !registered { // the database was restored under this process
			err = l.register(ctx)
		}
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot tell the database that this replica is alive; trying again", "error", err)
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Poll)
	defer cancel()
	_, _ = l.sayAlive(leaving, 0) // or else the lease runs out
}

// retireAbandoned retires the contracts that have had messages waiting, and no replica, for limits.RetireAfter.
func (l *Ledger) retireAbandoned(ctx context.Context) {
	for ; ctx.Err() == nil; wait.Pause(ctx, time.Hour, nil) {
		err := postgres.Each(ctx, l.db, func(name string) {
			l.config.Log.Warn("a contract that no replica runs is retired", "consumer", name)
		}, `
			UPDATE ledger_contracts c SET retired_at = now() WHERE retired_at IS NULL AND now() - make_interval(secs => $1) > ALL (
				SELECT alive_until FROM ledger_replicas WHERE consumer = c.name
				UNION ALL SELECT coalesce((SELECT at FROM ledger_queue WHERE consumer = c.name ORDER BY number LIMIT 1), now()))
			RETURNING name`, limits.RetireAfter.Seconds())
		if err == nil {
			err = l.dropRetiredQueues(ctx)
		}
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot retire the contracts that no replica runs", "error", err)
		}
	}
}

func (l *Ledger) dropRetiredQueues(ctx context.Context) (err error) {
	for more := true; more; {
		more, err = postgres.Changed(ctx, l.db, `
			DELETE FROM ledger_queue WHERE (consumer, number) IN (
				SELECT name, q.number FROM ledger_contracts, LATERAL (SELECT number FROM ledger_queue WHERE consumer = name LIMIT $1) q
				WHERE retired_at IS NOT NULL)`, limits.Listed)
	}
	return err
}

// Retire says that a stopped contract will not run again, so that nothing more is queued for it.
type Retire struct {
	Consumer          string `json:"consumer" arg:"" help:"The contract, such as members@1."`
	operation.Request `embed:""`
}

func (l *Ledger) retire(ctx context.Context, r Retire) (operation.Operation, error) {
	name := strings.ToLower(text.Short(strings.TrimSpace(r.Consumer), limits.IDBytes))
	op, err := l.runOperation(ctx, r.Request, "retire", name, func(tx *sql.Tx, _ operation.Operation) error {
		live, err := postgres.One[bool](ctx, tx, `
			UPDATE ledger_contracts c SET retired_at = coalesce(retired_at, now()) WHERE name = $1 RETURNING `+isLive, name)
		if live {
			return problem.Conflict(name + " is running; first restart every replica without it")
		}
		return problem.IfNoRows(err, "no contract "+text.Quote(name)+" has run on this database")
	})
	if err == nil {
		_ = l.dropRetiredQueues(ctx) // retireAbandoned finishes a long one
	}
	return op, err
}
