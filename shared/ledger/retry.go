package ledger

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A transaction can fail in three ways. It meets a lock or runs out of time, and
// this file tries it again with fewer messages. A handler fails, and failures.go
// finds the message to park. Or the ledger's own statements fail. That is an
// outage: the error is returned, and the broker delivers again.

var (
	errTooSlow  = fmt.Errorf("the transaction ran out of time: %w", context.DeadlineExceeded)
	errTimeIsUp = errors.New("the transaction takes too long for so many messages")
)

// stoppedAt says which delivery a handler had reached when it stopped.
type stoppedAt struct {
	error
	delivery *delivery
}

func (s stoppedAt) Unwrap() error { return s.error }

// stopwatch is in the context of a transaction's handlers.
type stopwatch struct {
	began   time.Time
	current atomic.Pointer[delivery] // that a plain handler is working on
}

type stopwatchKey struct{}

func stopwatchOf(ctx context.Context) *stopwatch { return ctx.Value(stopwatchKey{}).(*stopwatch) }

// timeIsUp says that the transaction should take on no further message.
func (s *stopwatch) timeIsUp() bool { return slow(s.began) }

func slow(began time.Time) bool { return time.Since(began) > limits.HandlerTime }

// locate adds to an error which delivery was being handled, if that is known.
func (s *stopwatch) locate(err error) error {
	if d := s.current.Swap(nil); d != nil && err != nil {
		return stoppedAt{err, d}
	}
	return err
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
			b.queueAll, b.pieces = b.mayQueue && slow(began), 0
			if done == *b.fits && time.Since(partBegan) < limits.HandlerTime/4 {
				*b.fits = min(2*done, limits.BatchMessages)
			}
		case ctx.Err() != nil || !lockConflict(err) && !errors.Is(err, errTimeIsUp):
			return all, err
		case errors.Is(err, errTimeIsUp) && len(part.deliveries) == 1: // a dry run, with earlier messages in front
			return all, err
		case errors.Is(err, errTimeIsUp):
			if *b.fits = max(1, done/2); done == 0 { // it may hang, so the next try is one that can park it
				b.pieces = 1
			}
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

// doneBefore is how many deliveries went well before an error. If the error does not say, it is a guess.
func (b batch) doneBefore(err error) int {
	if stopped, known := errors.AsType[stoppedAt](err); known {
		return slices.Index(b.deliveries, stopped.delivery)
	}
	switch {
	case errors.Is(err, errTimeIsUp): // each guess costs a timeout
		return len(b.deliveries) / 4
	case err != nil:
		return len(b.deliveries) / 2
	}
	return len(b.deliveries)
}

// lockConflict goes by the error's text if a handler has not wrapped the server's error, or has gone on after it.
func lockConflict(err error) bool {
	if err == nil || pgerr.Code(err) != "" && !pgerr.Aborted(err) {
		return postgres.Deadlocked(err) || postgres.LockTimedOut(err)
	}
	return lockText.MatchString(err.Error())
}

var lockText = regexp.MustCompile(` \((SQLSTATE )?(55P03|40P01)\)( \(25P02\))?$`)

func backOff(ctx context.Context, try int) {
	if seam.ExplorerOf(ctx) == nil {
		wait.Pause(ctx, min(time.Duration(try)*50*time.Millisecond, limits.Poll), nil)
	}
}
