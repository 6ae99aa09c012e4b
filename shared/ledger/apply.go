package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/seam"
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
	       set_config('plan_cache_mode', NULL, true), set_config('lock_timeout', $1, true),
	       set_config('ledger.role', current_setting('role'), true),
	       set_config('ledger.search_path', current_setting('search_path'), true)`

// undoHandler takes back a change of the role or the search path, which would hide the ledger's tables.
const undoHandler = `
	SELECT set_config('role', current_setting('ledger.role'), true),
	       set_config('search_path', current_setting('ledger.search_path'), true);`

const afterHandlers = undoHandler + `CLOSE ALL; SET LOCAL jit = off; SET LOCAL lock_timeout = 0;` + pgtx.ByIndex

func (b batch) lockWait(ctx context.Context) time.Duration {
	switch {
	case seam.ExplorerOf(ctx) != nil:
		return 0 // no limit
	case b.fromQueue: // a second try costs little there
		return limits.LockWait / 5
	}
	return limits.LockWait
}

// runHandlers gives each consumer the messages that it has accepted.
func (b batch) runHandlers(
	ctx context.Context, tx *sql.Tx, consumers []*consumer, accepted map[*consumer][]*outcome,
) (err error) {
	ctx = context.WithValue(ctx, stopwatchKey{}, &stopwatch{began: time.Now()})
	for _, c := range consumers {
		if b.pieces == 0 {
			err = b.ledger.apply(ctx, tx, c, accepted[c])
		} else {
			err = b.applyInPieces(ctx, tx, c, accepted[c], b.pieces)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return afterHandler(postgres.Exec(ctx, tx, afterHandlers))
}

// apply takes the receipts, and gives the handler the messages that won one.
func (l *Ledger) apply(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) (err error) {
	for _, o := range accepted {
		o.set(AlreadyPresent, "") // unless a receipt or the handler says otherwise
		o.schemaVersion = o.SchemaVersion
		o.resultVersion = c.resultVersion
	}
	if !c.unguarded && len(accepted) > 0 {
		accepted, err = l.takeReceipts(ctx, tx, c, accepted)
		if err != nil {
			return afterHandler(fmt.Errorf("take the receipts: %w", err))
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	effective, err := c.handleOrGiveUp(ctx, tx, accepted)
	if err = stopwatchOf(ctx).locate(err); err != nil {
		return c.blame(err)
	}
	for _, o := range effective {
		o.decision = Recorded
	}
	return nil
}

// handleOrGiveUp leaves behind a handler that ignores the end of its context. Its transaction is dead by then.
func (c *consumer) handleOrGiveUp(ctx context.Context, tx *sql.Tx, accepted []*outcome) ([]*outcome, error) {
	var effective []*outcome
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		effective, err = c.handle(ctx, tx, accepted)
	}()
	wait.Pause(ctx, limits.TransactionTime, returned)
	select {
	case <-returned:
		return effective, err
	case <-time.After(limits.Poll):
		return nil, errTooSlow
	}
}
