package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Cause is why a delivery waits in the queue for another try.
type Cause string

// Only Failed uses up an attempt.
const (
	Failed        Cause = "failed"      // the handler returned an error, panicked, or spoilt its transaction
	Locked        Cause = "locked"      // it waited too long for a lock, or met a deadlock
	Interrupted   Cause = "interrupted" // the connection was lost, or the handler needs more time than a first try has
	AskedForLater Cause = "later"       // it returned Later
	Behind        Cause = "behind"      // an earlier delivery about its subject waits

	refused Cause = "permanent" // it returned Permanent, and so does not wait
)

// failure is the error of a transaction that had reached its handlers. Any other error is an outage.
type failure struct {
	error
	cause    Cause
	pause    time.Duration // that Later has asked for
	timedOut bool

	at      *call // that was under way, or nil
	certain bool  // that call's message is to blame, whatever else the transaction held
}

func (f *failure) Unwrap() error { return f.error }

var errOutOfTime = fmt.Errorf("the transaction ran out of time: %w", context.DeadlineExceeded)

// diagnose says what a try's error means. lost says that its connection was gone by then.
func (t *try) diagnose(ctx context.Context, err error, lost bool) *failure {
	f := &failure{error: err, cause: Failed, at: t.current.Load()}
	took := t.lastCallTook()
	// Any call but the first may suffer from an earlier one, which has hidden an error or used up the time.
	f.certain = f.at != nil && f.at.isFirst

	later, isLater := errors.AsType[laterError](err)
	_, isPermanent := errors.AsType[permanentError](err)
	switch {
	case isLater:
		f.cause = AskedForLater
		f.pause = later.pause
		f.certain = true
	case postgres.LockTimedOut(err), postgres.Deadlocked(err):
		f.cause = Locked
	case errors.Is(context.Cause(ctx), errOutOfTime):
		f.outOfTime(t.timeLimit, took)
	case ctx.Err() != nil: // the broker's deadline, or a shutdown
		f.cause = Interrupted
		f.certain = false
	case lost && took >= limits.IdleInTransaction:
		f.error = fmt.Errorf("it lets %s pass between two statements: %w", limits.IdleInTransaction, err)
	case lost && !cancelledItself(err):
		f.cause = Interrupted
		f.certain = false
	case isPermanent:
		f.cause = refused
	case pgerr.Aborted(err):
		f.error = fmt.Errorf("it went on after an SQL error: %w", err)
	case errors.Is(err, sql.ErrTxDone):
		f.error = fmt.Errorf("it ended the ledger's transaction: %w", err)
	}
	return f
}

// outOfTime counts an attempt only if the transaction had all the time that one can get.
func (f *failure) outOfTime(limit, lastCall time.Duration) {
	f.error = fmt.Errorf("it takes over %s: %w", limit, f.error)
	f.timedOut = true
	f.certain = f.certain || lastCall > limit/2
	if limit < limits.TransactionTime {
		f.cause = Interrupted
	}
}

// cancelledItself says whether a handler has cancelled its own statement, which can cost the connection.
func cancelledItself(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || pgerr.Cancelled(err)
}

// culprit is the delivery that is to blame, and for which consumer. It is nil if that is not known.
func (f *failure) culprit(b batch) (*delivery, *consumer) {
	switch {
	case f.certain && f.reached(b) >= 0:
		return f.at.delivery, f.at.consumer
	case len(b.deliveries) == 1 && len(b.consumers) == 1:
		return b.deliveries[0], b.consumers[0]
	}
	return nil, nil
}

// reached is the index of the delivery that a handler was working on, or -1.
func (f *failure) reached(b batch) int {
	if f.at == nil {
		return -1
	}
	return slices.Index(b.deliveries, f.at.delivery)
}
