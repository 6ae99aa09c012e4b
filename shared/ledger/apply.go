package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// forbidCommit makes a COMMIT fail until it is closed, since a commit runs such a cursor
// to its end. A handler that committed would leave receipts without their effects.
const forbidCommit = `DECLARE ledger_guard CURSOR WITH HOLD FOR SELECT current_setting('a handler must not commit');`

// forHandlers gives them the server's own planner settings, and $1 ms to wait for a lock.
// It is a part of route's statement, because each round trip shows in a lone message's latency.
const forHandlers = `
	SELECT set_config('enable_seqscan', NULL, true), set_config('jit', NULL, true),
	       set_config('max_parallel_workers_per_gather', NULL, true),
	       set_config('plan_cache_mode', NULL, true), set_config('lock_timeout', $1, true),
	       set_config('ledger.role', current_setting('role'), true),
	       set_config('ledger.search_path', current_setting('search_path'), true)`

// afterHandlers takes back a change of the role or the search path, which would hide the ledger's tables.
// It fails if a handler has spoilt the transaction, or has ended it with a ROLLBACK of its own.
const afterHandlers = `
	SELECT set_config('role', coalesce(nullif(current_setting('ledger.role'), ''), 'a handler must not ROLLBACK'), true),
	       set_config('search_path', current_setting('ledger.search_path'), true);
	CLOSE ALL; SET LOCAL jit = off; SET LOCAL lock_timeout = 0;` + pgtx.ByIndex

// runHandlers gives each consumer the messages that it has accepted.
func (t *try) runHandlers(ctx context.Context, tx *sql.Tx, outcomes []*outcome) error {
	for _, c := range t.consumers {
		if accepted := acceptedBy(c, outcomes); len(accepted) > 0 {
			t.handling = true
			if err := t.apply(ctx, tx, c, accepted); err != nil {
				return err
			}
		}
	}
	return postgres.Exec(ctx, tx, afterHandlers)
}

// apply takes the receipts, and gives the handler the messages that won one.
func (t *try) apply(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) (err error) {
	if c.effect == ExternalEffect {
		accepted, err = c.skipHistory(ctx, tx, accepted)
		if err != nil {
			return fmt.Errorf("look for history: %w", err)
		}
	}
	for _, o := range accepted {
		o.set(AlreadyPresent, "") // unless a receipt or the handler says otherwise
		o.schemaVersion = o.SchemaVersion
		o.resultVersion = c.resultVersion
	}
	if !c.unguarded {
		accepted, err = t.ledger.takeReceipts(ctx, tx, c, accepted)
		if err != nil {
			return fmt.Errorf("take the receipts: %w", err)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	effective, err := t.handleOrGiveUp(ctx, tx, c, accepted)
	if err != nil {
		return err
	}
	for _, o := range effective {
		o.decision = Recorded
	}
	for _, o := range accepted {
		o.noteRetries()
	}
	return nil
}

// handleOrGiveUp leaves behind a handler that ignores the end of its context. Its transaction is dead by then.
func (t *try) handleOrGiveUp(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) ([]*outcome, error) {
	var effective []*outcome
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		effective, err = t.handle(ctx, tx, c, accepted)
	}()
	wait.Pause(ctx, limits.TransactionTime, returned)
	select {
	case <-returned:
		return effective, err
	case <-time.After(limits.Poll):
		return nil, errOutOfTime
	}
}

// handle prefers the batch handler, but for the queue: only a plain handler shows which message it fails on.
func (t *try) handle(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) ([]*outcome, error) {
	isQueued := t.origin == fromQueue || t.origin == fromRetry
	if c.handleOne == nil || c.handleAll != nil && !isQueued {
		return c.handleAll(ctx, tx, accepted)
	}

	var effective []*outcome
	for _, o := range accepted {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		t.beginCall(o)
		done, err := c.handleOne(ctx, tx, o)
		if err != nil {
			return nil, err
		}
		if done {
			effective = append(effective, o)
		}
	}
	t.current.Store(nil)
	return effective, nil
}

// call is one call of a plain handler.
type call struct {
	*outcome
	isFirst bool // in its transaction
	began   time.Time
}

func (t *try) beginCall(o *outcome) {
	this := &call{outcome: o, isFirst: t.last.Load() == nil, began: time.Now()}
	t.current.Store(this)
	t.last.Store(this)
}

// lastCallTook is how long ago the latest call began, or 0 if there was none.
func (t *try) lastCallTook() time.Duration {
	last := t.last.Load()
	if last == nil {
		return 0
	}
	return time.Since(last.began)
}
