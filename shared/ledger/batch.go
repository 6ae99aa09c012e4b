package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/shared/limits"
)

// batch is some deliveries, and the consumers that get them. Usually it is one
// transaction. It can be cut in three ways, and the first two make smaller batches:
//   - shards run at the same time, each with its own subjects (concurrent.go);
//   - parts run one after another, if the whole meets a lock or is too slow (retry.go);
//   - pieces share a transaction, and find the message that a handler fails on (failures.go).
type batch struct {
	ledger     *Ledger
	deliveries []*delivery
	consumers  []*consumer

	fromBroker, fromQueue bool // neither, in a replay
	mayQueue              bool // this process works off the queues of its consumers
	queueAll              bool // no handler is to run now
	interruptible         bool // the transaction is given up when its context ends

	before, after hook
	from          int  // where the deliveries begin, if they are part of a larger batch
	fits          *int // how many deliveries the next transaction takes; all if nil

	// pieces, unless 0, is the size of the pieces in which handlers get the
	// batch. A message that one fails on is then parked, and the rest commit.
	pieces int
	failed Failures
}

// hook runs inside the transaction that holds the deliveries from one index up to another.
type hook func(ctx context.Context, tx *sql.Tx, from, to int) error

// process commits a batch, in as many transactions as retry.go finds necessary.
func (b batch) process(ctx context.Context) ([]*outcome, error) {
	outcomes, err := b.inParts(ctx, func(part batch) ([]*outcome, error) {
		ctx, began := published.Watch(ctx), time.Now()
		outcomes, err := part.retryHandlers(ctx)
		if err == nil {
			b.ledger.report(ctx, began, outcomes)
			part.wakeQueued(outcomes)
		}
		return outcomes, err
	})
	if err != nil && (b.fromBroker || b.fromQueue) && !errors.Is(err, errTaken) {
		b.noteTrouble(err)
	}
	return outcomes, err
}

func (b batch) noteTrouble(err error) {
	for _, c := range b.consumers {
		c.health.noteTrouble(err)
	}
}

// planOnce is for the look-up in the inbox, which takes longer to plan than to run.
const planOnce = `SET LOCAL plan_cache_mode = force_generic_plan;`

// transact is one try: all of the batch commits, or none of it.
func (b batch) transact(ctx context.Context) (outcomes []*outcome, err error) {
	if !b.interruptible {
		ctx = context.WithoutCancel(ctx)
	}
	most := limits.TransactionTime
	if len(b.deliveries) > 1 { // fewer will be faster
		most = 2 * limits.HandlerTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, most, errTooSlow)
	defer cancel()
	committing := false
	err = pgtx.Run(ctx, b.ledger.db, pgtx.ByIndex+planOnce+lockContracts+forbidCommit, func(tx *sql.Tx) (err error) {
		if b.before != nil {
			err = b.before(ctx, tx, b.from, b.from+len(b.deliveries))
		}
		if err == nil {
			outcomes, err = b.decide(ctx, tx)
		}
		if err == nil && b.after != nil {
			err = b.after(ctx, tx, b.from, b.from+len(b.deliveries))
		}
		committing = err == nil
		return err
	})
	switch stopped, located := errors.AsType[stoppedAt](err); {
	case err != nil && len(b.deliveries) > 1 && errors.Is(context.Cause(ctx), errTooSlow):
		if err = errTimeIsUp; located {
			err = stoppedAt{err, stopped.delivery}
		}
	case committing:
		err = afterHandler(err)
	}
	return outcomes, err
}

// decide checks the messages, keeps their bytes, takes receipts, runs the
// handlers, records the evidence and parks what failed. It returns an outcome
// for each delivery and consumer, in the order of arrival, but for those that it queues.
func (b batch) decide(ctx context.Context, tx *sql.Tx) ([]*outcome, error) {
	outcomes, accepted := b.check()
	known, err := b.ledger.addToInbox(ctx, tx, b.deliveries, b.consumers)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	now, later, tombstones, err := b.route(ctx, tx)
	if err != nil {
		return nil, fmt.Errorf("find the running contracts: %w", err)
	}
	outcomes = slices.DeleteFunc(outcomes, func(o *outcome) bool { return !slices.Contains(now, o.consumer) })
	for _, o := range outcomes {
		key := evidenceKeyOf(o.consumer.name, o.identity(), o.inbox)
		o.kind = deliveryKind(o.replayed, known.seen[key])
		known.seen[key] = true
	}
	if tombstones {
		if err := b.skipForgotten(ctx, tx, outcomes, accepted); err != nil {
			return nil, fmt.Errorf("look for forgotten subjects: %w", err)
		}
	}
	if err := b.ledger.leaveToOthers(ctx, tx, outcomes); err != nil {
		return nil, fmt.Errorf("find the running contracts: %w", err)
	}
	if err := b.runHandlers(ctx, tx, now, accepted); err != nil {
		return nil, err
	}
	for _, w := range later {
		if err := b.enqueue(ctx, tx, w, accepted); err != nil {
			return nil, afterHandler(fmt.Errorf("queue for %s: %w", w.Name, err))
		}
	}
	if err := recordEvidence(ctx, tx, b.deliveries, outcomes); err != nil {
		return nil, afterHandler(fmt.Errorf("record the evidence: %w", err))
	}
	if err := b.ledger.park(ctx, tx, outcomes, known.seenBefore); err != nil {
		return nil, fmt.Errorf("park: %w", err)
	}
	return outcomes, nil
}

// check makes an outcome for each delivery and consumer. Those that are accepted have no decision yet.
func (b batch) check() (outcomes []*outcome, accepted map[*consumer][]*outcome) {
	outcomes = make([]*outcome, len(b.deliveries)*len(b.consumers))
	inParallel(len(b.deliveries), func(i int) {
		for j, c := range b.consumers {
			outcomes[i*len(b.consumers)+j] = c.check(b.deliveries[i])
		}
	})
	accepted = map[*consumer][]*outcome{}
	for _, o := range outcomes {
		if reason, failed := b.failed[failure{o.consumer.name, o.digest}]; failed {
			o.set(HandlerFailed, reason)
		}
		if o.decision == "" {
			accepted[o.consumer] = append(accepted[o.consumer], o)
		}
	}
	return outcomes, accepted
}
