package core

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// batch is the deliveries that share a transaction, and the consumers that get them.
type batch struct {
	ledger     *Ledger
	deliveries []*delivery
	consumers  []*consumer

	interruptible bool // the transaction is given up when its context ends
	before, after func(ctx context.Context, tx *sql.Tx, from, to int) error
	from          int // where the deliveries begin, if they are part of a larger batch

	// pieces, unless 0, is the size of the pieces in which handlers get the
	// batch. A message that one fails on is then parked, and the rest commit.
	pieces int
	failed Failures
}

// process commits a batch, in as many transactions as retry.go finds necessary.
func (b batch) process(ctx context.Context) ([]*outcome, error) {
	return b.inParts(ctx, func(part batch) ([]*outcome, error) {
		began := time.Now()
		outcomes, err := part.retryHandlers(ctx, b.ledger.db)
		if err == nil {
			b.ledger.report(ctx, began, outcomes)
		}
		return outcomes, err
	})
}

// frozenLimit frees the locks of a process that hangs inside the transaction.
var frozenLimit = fmt.Sprint(`SET LOCAL idle_in_transaction_session_timeout = `, limits.IdleInTransaction.Milliseconds())

// transact is one try: all of the batch commits, or none of it.
func (b batch) transact(ctx context.Context, db postgres.Beginner) (outcomes []*outcome, err error) {
	if !b.interruptible {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TransactionTime, errTooSlow)
	defer cancel()
	err = postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		err := postgres.Exec(ctx, tx, frozenLimit)
		if err == nil && b.before != nil {
			err = b.before(ctx, tx, b.from, b.from+len(b.deliveries))
		}
		if err == nil {
			outcomes, err = b.decide(ctx, tx)
		}
		if err == nil && b.after != nil {
			err = b.after(ctx, tx, b.from, b.from+len(b.deliveries))
		}
		return err
	})
	if err != nil && errors.Is(context.Cause(ctx), errTooSlow) {
		err = errTooSlow
	}
	return outcomes, err
}

// decide checks the messages, keeps their bytes, takes receipts, runs the
// handlers, records the evidence and parks what failed. It returns an outcome
// for each delivery and consumer, in the order of arrival.
func (b batch) decide(ctx context.Context, tx *sql.Tx) ([]*outcome, error) {
	outcomes := make([]*outcome, len(b.deliveries)*len(b.consumers))
	inParallel(len(b.deliveries), func(i int) {
		for j, c := range b.consumers {
			outcomes[i*len(b.consumers)+j] = c.check(b.deliveries[i])
		}
	})
	accepted := map[*consumer][]*outcome{}
	for _, o := range outcomes {
		if reason, failed := b.failed[failure{o.consumer.name, o.digest}]; failed {
			o.set(HandlerFailed, reason)
		}
		if o.decision == "" {
			accepted[o.consumer] = append(accepted[o.consumer], o)
		}
	}
	known, err := b.ledger.addToInbox(ctx, tx, b.deliveries, b.consumers)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	for _, o := range outcomes {
		key := evidenceKeyOf(o.consumer.name, o.identity(), o.inbox)
		o.kind, known.seen[key] = deliveryKind(o.replayed, known.seen[key]), true
	}
	for _, c := range b.consumers {
		if b.pieces == 0 {
			err = b.ledger.apply(ctx, tx, c, accepted[c])
		} else {
			err = b.applyInPieces(ctx, tx, c, accepted[c], b.pieces)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := recordEvidence(ctx, tx, outcomes); err != nil {
		return nil, fmt.Errorf("record the evidence: %w", err)
	}
	if err := park(ctx, tx, outcomes, known.seenBefore); err != nil {
		return nil, fmt.Errorf("park: %w", err)
	}
	return outcomes, nil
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
	effective, err := c.handle(ctx, tx, accepted)
	if err != nil && !outage(err) {
		return handlerError{err}
	}
	for _, o := range effective {
		o.decision = Recorded
	}
	return err
}
