package core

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

// Handlers get the server's own planner settings, and wait only briefly for a lock.
// The cursor makes a COMMIT fail until it is closed, since a commit runs such a
// cursor to its end. A handler that committed would leave receipts without effects.
const (
	beforeHandlers = `SET LOCAL enable_seqscan = DEFAULT; SET LOCAL jit = DEFAULT; SET LOCAL lock_timeout = %d;
		SELECT set_config('ledger.role', current_setting('role'), true), set_config('ledger.search_path', current_setting('search_path'), true);
		DECLARE ledger_guard CURSOR WITH HOLD FOR SELECT current_setting('a handler must not commit')`
	afterHandlers = `CLOSE ALL; SET LOCAL jit = off; SET LOCAL lock_timeout = 0;` + pgtx.ByIndex
)

// afterHandler undoes a change of the role or the search path, which would hide the
// ledger's tables. It fails if the handler has left the transaction unfit for writing.
const afterHandler = `
	SELECT set_config('role', current_setting('ledger.role'), true), set_config('search_path', current_setting('ledger.search_path'), true);
	DELETE FROM ledger_contracts WHERE false;`

// runHandlers gives each consumer the messages that it has accepted.
func (b batch) runHandlers(ctx context.Context, tx *sql.Tx, consumers []*consumer, accepted map[*consumer][]*outcome) error {
	if len(consumers) == 0 {
		return nil
	}
	lockWait := limits.LockWait
	if b.fromQueue { // a second try costs little there
		lockWait /= 5
	}
	if err := postgres.Exec(ctx, tx, fmt.Sprintf(beforeHandlers, lockWait.Milliseconds())); err != nil {
		return err
	}
	ctx = context.WithValue(ctx, stopwatchKey{}, &stopwatch{began: time.Now()})
	for i, c := range consumers {
		var err error
		if b.pieces == 0 {
			err = b.ledger.apply(ctx, tx, c, accepted[c])
		} else {
			err = b.applyInPieces(ctx, tx, c, accepted[c], b.pieces)
		}
		if err == nil {
			next := afterHandler
			if i == len(consumers)-1 {
				next += afterHandlers
			}
			if err = postgres.Exec(ctx, tx, next); err != nil {
				err = handlerError{err}
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// apply takes the receipts, and gives the handler the messages that won one.
func (l *Ledger) apply(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) (err error) {
	for _, o := range accepted {
		o.set(AlreadyPresent, "") // unless a receipt or the handler says otherwise
		o.schemaVersion, o.resultVersion = o.SchemaVersion, c.resultVersion
	}
	if !c.unguarded && len(accepted) > 0 {
		if accepted, err = l.takeReceipts(ctx, tx, c, accepted); err != nil {
			return fmt.Errorf("take the receipts: %w", err)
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
