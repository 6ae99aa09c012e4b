package core

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// A transaction can fail in three ways. It meets a lock conflict or runs out of
// time, and is tried again with fewer messages. A handler's error may be one
// message's fault, and ends with that message parked. Anything else is an
// outage: the error is returned, and the broker delivers again.

var errTooSlow = fmt.Errorf("the transaction took over %s: %w", limits.TransactionTime, context.DeadlineExceeded)

// inParts halves a batch, down to one message, until run meets no deadlock or
// lock timeout and ends in time. It returns the outcomes of the parts that succeeded.
func (b batch) inParts(ctx context.Context, run func(batch) ([]*outcome, error)) ([]*outcome, error) {
	for try := 1; ; try++ {
		outcomes, err := run(b)
		switch {
		case err == nil:
			return outcomes, nil
		case ctx.Err() != nil:
			return nil, err
		case len(b.deliveries) > 1 && (lockConflict(err) || errors.Is(err, errTooSlow)):
			first, second := b.halves()
			if outcomes, err = first.inParts(ctx, run); err != nil {
				return outcomes, err
			}
			later, err := second.inParts(ctx, run)
			return append(outcomes, later...), err
		case !lockConflict(err):
			return nil, err
		}
		backOff(ctx, try)
	}
}

func (b batch) halves() (first, second batch) {
	middle := len(b.deliveries) / 2
	first, second = b, b
	first.deliveries = b.deliveries[:middle]
	second.deliveries, second.from = b.deliveries[middle:], b.from+middle
	return first, second
}

func lockConflict(err error) bool { return postgres.Deadlocked(err) || postgres.LockTimedOut(err) }

func backOff(ctx context.Context, try int) {
	wait.Pause(ctx, min(time.Duration(try)*50*time.Millisecond, limits.Poll), nil)
}

// handlerError is a failure that a message may be to blame for.
type handlerError struct{ error }

// outage reports whether a handler's error is surely not its message's fault. An
// EOF or a network error may be the handler's own, so it counts against the
// message. If it was the database's, the transaction is dead and parks nothing.
func outage(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return postgres.Transient(err) && !network && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF)
}

// Failures holds the reason for each message that a handler keeps failing on.
type Failures map[failure]string

type failure struct {
	consumer string
	digest   digest
}

// retryHandlers runs the transaction again while a handler fails, and at last in pieces.
func (b batch) retryHandlers(ctx context.Context, db postgres.Beginner) ([]*outcome, error) {
	if b.failed == nil {
		b.failed = Failures{}
	}
	for try, began := 1, time.Now(); ; try++ {
		outcomes, err := b.transact(ctx, db)
		switch _, handlerFailed := errors.AsType[handlerError](err); {
		case !handlerFailed || ctx.Err() != nil:
			return outcomes, err
		case slow(began): // halving would meet the slow failure ten times
			b.pieces = 1
		case try >= tries:
			b.pieces = len(b.deliveries)
		}
		backOff(ctx, try)
	}
}

const tries = 3

func slow(began time.Time) bool { return time.Since(began) > 5*time.Second }

func (b batch) applyInPieces(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome, size int) error {
	for piece := range slices.Chunk(accepted, size) {
		if err := b.applyPiece(ctx, tx, c, piece); err != nil {
			return err
		}
	}
	return nil
}

// applyPiece halves a failing piece until the messages at fault stand alone.
func (b batch) applyPiece(ctx context.Context, tx *sql.Tx, c *consumer, piece []*outcome) error {
	for try, began := 1, time.Now(); ; try++ {
		if err := postgres.Exec(ctx, tx, `SAVEPOINT piece`); err != nil {
			return err
		}
		err := b.ledger.apply(ctx, tx, c, piece)
		if err == nil {
			return postgres.Exec(ctx, tx, `RELEASE piece`)
		}
		if _, handlerFailed := errors.AsType[handlerError](err); !handlerFailed {
			return err
		}
		if err := postgres.Exec(ctx, tx, `ROLLBACK TO piece; RELEASE piece`); err != nil {
			return err
		}
		if len(piece) > 1 {
			return b.applyInPieces(ctx, tx, c, piece, (len(piece)+1)/2)
		}
		if try >= tries || slow(began) {
			o := piece[0].set(HandlerFailed, "the handler keeps failing: "+text.Short(err.Error(), 300))
			b.failed[failure{c.name, o.digest}] = o.reason
			return nil
		}
	}
}
