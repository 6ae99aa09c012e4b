package core

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// handlerError is a failure that a message may be to blame for.
type handlerError struct{ error }

// process runs work in a transaction, again if a handler or a deadlock spoils it,
// and at last in pieces. The transaction has a deadline of its own: neither
// the bus's ack deadline nor a shutdown cuts it short.
func process(ctx context.Context, db postgres.Beginner, work func(ctx context.Context, tx *sql.Tx, pieces int) error) error {
	pieces := 0
	for try, began := 1, time.Now(); ; try++ {
		own, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
		err := postgres.InTx(own, db, func(tx *sql.Tx) error { return work(own, tx, pieces) })
		cancel()
		_, handlerFailed := errors.AsType[handlerError](err)
		switch {
		case ctx.Err() != nil, !handlerFailed && !postgres.Deadlocked(err):
			return err
		case handlerFailed && slow(began): // halving would meet the slow failure ten times
			pieces = 1
		case handlerFailed && try >= tries:
			pieces = limits.BatchMessages
		}
		wait.Pause(ctx, min(time.Duration(try)*50*time.Millisecond, limits.Poll), nil)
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
		err := apply(ctx, tx, c, piece)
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
