package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// A handler's error does not say whose failure it is: an EOF can come from our
// connection, or from a file. So the handler runs again under a savepoint. If
// the ledger can roll back to that, its connection is sound, and the message is parked.

// handlerError is a failure that a message may be to blame for.
type handlerError struct{ error }

func (h handlerError) Unwrap() error { return h.error }

// Failures holds the reason for each message that a handler keeps failing on.
type Failures map[failure]string

type failure struct {
	consumer string
	digest   digest
}

const tries = 3

// afterHandler is for a failure of the ledger's own statement, or of its commit. A handler may have
// caused that: by hiding an error, leaving rows open or breaking a deferred constraint. The pieces will show.
func afterHandler(err error) error {
	if err == nil || lockConflict(err) {
		return err
	}
	return suspicion{err}
}

type suspicion struct{ error }

func (s suspicion) Unwrap() error { return s.error }

// blame takes a handler's error for its message's, unless waiting may mend it. Where the
// server itself refuses, as for a missing privilege or a full disk, that is for limits.Patience.
func (c *consumer) blame(err error) error {
	if lockConflict(err) || errors.Is(err, errTimeIsUp) {
		return err
	}
	patient := false
	if pgerr.Busy(err) {
		c.health.update(func(h *health) {
			if time.Since(h.lastRefused) > limits.TransactionTime {
				h.firstRefused = time.Now()
			}
			h.lastRefused, patient = time.Now(), time.Since(h.firstRefused) < limits.Patience
		})
	}
	if patient {
		return err
	}
	return handlerError{err}
}

// retryHandlers runs the transaction again while a handler fails, and at last in pieces.
func (b batch) retryHandlers(ctx context.Context) ([]*outcome, error) {
	for try, began := 1, time.Now(); ; try++ {
		parked := len(b.failed)
		outcomes, err := b.transact(ctx)
		_, suspected := errors.AsType[suspicion](err)
		switch _, handlerFailed := errors.AsType[handlerError](err); {
		case suspected && b.pieces == 0 && ctx.Err() == nil:
			b.pieces = len(b.deliveries)
		case !handlerFailed || ctx.Err() != nil || b.pieces == 1 && len(b.failed) == parked:
			return outcomes, err
		case b.pieces > 0 || slow(began): // halving would meet a slow failure ten times
			b.pieces = 1
		case try >= tries:
			b.pieces = len(b.deliveries)
		}
		backOff(ctx, min(try, tries))
	}
}

func (b batch) applyInPieces(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome, size int) error {
	for piece := range slices.Chunk(accepted, size) {
		if piece[0] != accepted[0] && stopwatchOf(ctx).timeIsUp() {
			return stoppedAt{errTimeIsUp, piece[0].delivery}
		}
		if err := b.applyPiece(ctx, tx, c, piece); err != nil {
			return err
		}
	}
	return nil
}

// applyPiece halves a failing piece until the messages at fault stand alone.
func (b batch) applyPiece(ctx context.Context, tx *sql.Tx, c *consumer, piece []*outcome) error {
	var first error
	for try, began := 1, time.Now(); ; try++ {
		cause, err := b.tryPiece(ctx, tx, c, piece)
		if cause == nil {
			return err
		}
		first = cmp.Or(first, cause)
		switch {
		case len(piece) > 1 && err == nil:
			return b.applyInPieces(ctx, tx, c, piece, (len(piece)+1)/2)
		case len(piece) > 1:
			return err
		case err != nil || try >= tries || slow(began):
			reason := "the handler keeps failing: " + text.Short(first.Error(), 300)
			if b.failed[failure{c.name, piece[0].digest}] = reason; err == nil {
				piece[0].set(HandlerFailed, reason)
			}
			return err // if there is one, the next transaction parks the message
		}
	}
}

// keepPiece fails if the handler has spoilt the transaction.
// It checks the deferred constraints without changing when they are next checked.
const keepPiece = `SAVEPOINT checked; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO checked;` +
	undoHandler + `RELEASE piece`

// tryPiece returns the cause if the handler failed, and an error if the transaction cannot go on.
func (b batch) tryPiece(ctx context.Context, tx *sql.Tx, c *consumer, piece []*outcome) (cause, _ error) {
	if err := postgres.Exec(ctx, tx, `SAVEPOINT piece`); err != nil {
		return nil, err
	}
	began := time.Now()
	err := b.ledger.apply(ctx, tx, c, piece)
	failed, handlerFailed := errors.AsType[handlerError](err)
	if err != nil && !handlerFailed {
		return nil, err
	}
	probe := `SELECT`
	if !handlerFailed {
		probe = keepPiece
	}
	found := postgres.Exec(ctx, tx, probe)
	switch cause = cmp.Or(failed.error, found); {
	case cause == nil:
		return nil, nil
	case lockConflict(found): // the handler has hidden it
		return nil, found
	case pgerr.Aborted(cause):
		cause = fmt.Errorf("it went on after an SQL error: %w", cause)
	}
	lost := postgres.Exec(ctx, tx, `ROLLBACK TO piece; RELEASE piece`)
	switch {
	case lost == nil:
		return cause, nil
	case ctx.Err() != nil && (len(b.deliveries) > 1 || !errors.Is(context.Cause(ctx), errTooSlow)):
		return nil, cause
	case time.Since(began) >= limits.IdleInTransaction:
		cause = fmt.Errorf("it takes over %s, or lets %s pass between two statements: %w",
			limits.TransactionTime, limits.IdleInTransaction, cause)
	case ctx.Err() != nil || pgerr.Unreachable(lost) && !gaveUp(cause):
		return nil, cause // our connection has failed
	case errors.Is(lost, sql.ErrTxDone):
		cause = fmt.Errorf("it ended the ledger's transaction: %w", cause)
	}
	return cause, handlerError{cause}
}

// gaveUp says whether a handler has cancelled its own statement, which can cost the connection.
func gaveUp(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || pgerr.Cancelled(err)
}
