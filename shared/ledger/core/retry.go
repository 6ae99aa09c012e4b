package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A transaction can fail in three ways. It meets a lock or runs out of time, and
// this file tries it again with fewer messages. A handler fails, and failures.go
// finds the message to park. Or the ledger's own statements fail. That is an
// outage: the error is returned, and the broker delivers again.

var (
	errTooSlow  = fmt.Errorf("the transaction took over %s: %w", limits.TransactionTime, context.DeadlineExceeded)
	errTimeIsUp = errors.New("the handlers have had their time")
)

// stoppedAt says which delivery a handler had reached when it stopped.
type stoppedAt struct {
	error
	delivery *delivery
}

func (s stoppedAt) Unwrap() error { return s.error }

type timeIsUpKey struct{}

// timeIsUp says that a transaction should take on no further message.
func timeIsUp(ctx context.Context) bool {
	at, set := ctx.Value(timeIsUpKey{}).(time.Time)
	return set && time.Now().After(at)
}

// inParts runs a batch in parts that meet no lock and end in time. What holds up
// a batch from the broker is queued, so that the ack is not late. It returns the
// outcomes of the parts that succeeded.
func (b batch) inParts(ctx context.Context, run func(batch) ([]*outcome, error)) (all []*outcome, _ error) {
	if b.fits == nil {
		b.fits = new(len(b.deliveries))
	}
	if b.failed == nil {
		b.failed = Failures{}
	}
	for began, try := time.Now(), 0; len(b.deliveries) > 0; {
		part, partBegan := b, time.Now()
		if !b.queueAll {
			part.deliveries = b.deliveries[:min(*b.fits, len(b.deliveries))]
		}
		outcomes, err := run(part)
		done := part.doneBefore(err)
		switch {
		case err == nil:
			all, b.deliveries, b.from = append(all, outcomes...), b.deliveries[done:], b.from+done
			b.queueAll = b.mayQueue && time.Since(began) > limits.HandlerTime
			if done == *b.fits && time.Since(partBegan) < limits.HandlerTime/4 {
				*b.fits = min(2*done, limits.BatchMessages)
			}
		case ctx.Err() != nil || !lockConflict(err) && !errors.Is(err, errTimeIsUp):
			return all, err
		case errors.Is(err, errTimeIsUp) && len(part.deliveries) == 1: // a dry run, with earlier messages in front
			return all, err
		case errors.Is(err, errTimeIsUp):
			*b.fits = max(1, done/2)
		case done > 0 && !b.queueAll:
			*b.fits = done
		case b.fromQueue: // the worker postpones the delivery
			return all, err
		default:
			b.queueAll, try = b.mayQueue, try+1
			backOff(ctx, try)
		}
		if ctx.Err() != nil && len(b.deliveries) > 0 {
			return all, ctx.Err()
		}
	}
	return all, nil
}

// doneBefore is how many deliveries went well before an error. If it does not say, the guess is half.
func (b batch) doneBefore(err error) int {
	if stopped, known := errors.AsType[stoppedAt](err); known {
		return slices.Index(b.deliveries, stopped.delivery)
	}
	if err != nil {
		return len(b.deliveries) / 2
	}
	return len(b.deliveries)
}

// lockConflict also reads the error's text, which has the server's code even if a handler has not wrapped the error.
func lockConflict(err error) bool {
	return postgres.Deadlocked(err) || postgres.LockTimedOut(err) ||
		err != nil && (strings.Contains(err.Error(), "55P03)") || strings.Contains(err.Error(), "40P01)"))
}

func backOff(ctx context.Context, try int) {
	wait.Pause(ctx, min(time.Duration(try)*50*time.Millisecond, limits.Poll), nil)
}
