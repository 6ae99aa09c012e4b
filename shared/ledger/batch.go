package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/shared/clock"
)

// batch is some deliveries, and the consumers that get them, in one transaction.
type batch struct {
	ledger     *Ledger
	deliveries []*delivery
	consumers  []*consumer
	origin     origin
	timeLimit  time.Duration
	noQueue    bool // nothing works off its consumers' queues, so it goes behind nothing there

	before, after hook // may be nil
}

// origin is where a batch comes from.
type origin int

const (
	fromBroker  origin = iota
	fromFailure        // from the broker, and it has just failed: it goes to the queue, and no handler runs
	fromQueue
	fromRetry  // from the queue, where it has waited for this time
	fromCaller // who waits for its decisions, as a replay does: nothing is queued
)

// hook runs inside a batch's transaction.
type hook = func(context.Context, *sql.Tx) error

// try is one transaction of a batch.
type try struct {
	batch
	lockWait time.Duration

	handling      bool                 // it has reached its handlers
	current, last atomic.Pointer[call] // of a plain handler: the one under way, and the latest to begin
	queued        []*consumer          // whose queue it has added to
}

// planOnce is for the look-up in the inbox, which takes longer to plan than to run.
const planOnce = `SET LOCAL plan_cache_mode = force_generic_plan;`

// tryOnce commits all of a batch, or none of it. It returns an outcome for each delivery and consumer,
// in the order of arrival, but for those that it queues. Its error is a *failure, or an outage.
func (b batch) tryOnce(ctx context.Context) ([]*outcome, error) {
	endTurns := b.takeTurns()
	defer endTurns()
	began := time.Now()
	ctx = published.Watch(clock.With(ctx, b.ledger.config.Clock))
	t := &try{batch: b, lockWait: b.patience().lockWait()}
	outcomes, err := t.transact(ctx)
	if err != nil {
		return outcomes, err
	}
	b.ledger.report(ctx, began, outcomes)
	t.wakeWorkers(outcomes)
	return outcomes, nil
}

// patience is one for retries, and another for the rest: a row that stays locked must not make everyone impatient.
func (b batch) patience() *patience {
	if b.origin == fromRetry {
		return &b.ledger.retryPatience
	}
	return &b.ledger.patience
}

func (t *try) transact(ctx context.Context) ([]*outcome, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeLimit, errOutOfTime)
	defer cancel()
	withBegin := pgtx.ByIndex + planOnce + lockContracts + t.lockSubjects() + forbidCommit // in one round trip
	tx, err := pgtx.Begin(ctx, t.ledger.db, withBegin)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()

	outcomes, err := t.work(ctx, tx)
	if err != nil {
		// A handler's EOF may come from a file. Only the rollback shows whether our connection is lost.
		return outcomes, t.explain(ctx, err, pgerr.Unreachable(tx.Rollback()))
	}
	if err := tx.Commit(); err != nil {
		return nil, t.explain(ctx, fmt.Errorf("commit: %w", err), pgerr.Unreachable(err))
	}
	return outcomes, nil
}

// explain makes a failure of an error that a handler may have caused.
func (t *try) explain(ctx context.Context, err error, lost bool) error {
	if !t.handling {
		return err
	}
	f := t.diagnose(ctx, err, lost)
	if f.cause == Locked || t.lastCallTook() >= t.lockWait { // a handler may have hidden what it waited for
		t.patience().waitedInVain()
	}
	return f
}

func (t *try) work(ctx context.Context, tx *sql.Tx) ([]*outcome, error) {
	for _, before := range []hook{t.ledger.config.BeforeHandlers, t.before} {
		if before == nil {
			continue
		}
		if err := before(ctx, tx); err != nil {
			return nil, err
		}
	}
	outcomes, err := t.decide(ctx, tx)
	if err != nil || t.after == nil {
		return outcomes, err
	}
	return outcomes, t.after(ctx, tx)
}

// decide checks the messages, keeps their bytes, takes receipts, runs the handlers,
// queues what must wait, records the evidence and parks what cannot be used.
func (t *try) decide(ctx context.Context, tx *sql.Tx) ([]*outcome, error) {
	outcomes := t.check()
	known, err := t.ledger.addToInbox(ctx, tx, t.deliveries, t.consumers)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	routes, err := t.route(ctx, tx)
	if err != nil {
		return nil, fmt.Errorf("find the running contracts: %w", err)
	}
	if routes.anyForgotten() {
		if err := t.skipForgotten(ctx, tx, outcomes); err != nil {
			return nil, fmt.Errorf("look for forgotten subjects: %w", err)
		}
	}
	if err := t.ledger.leaveToOthers(ctx, tx, outcomes); err != nil {
		return nil, fmt.Errorf("find the running contracts: %w", err)
	}

	outcomes, held := t.holdBack(routes, outcomes)
	for _, o := range outcomes {
		key := evidenceKeyOf(o.consumer.name, o.identity(), o.inbox)
		o.kind = deliveryKind(o.replayed, known.seen[key])
		known.seen[key] = true
	}
	if err := t.runHandlers(ctx, tx, outcomes); err != nil {
		return nil, err
	}
	if err := t.enqueue(ctx, tx, routes, held); err != nil {
		return nil, err
	}
	if err := recordEvidence(ctx, tx, t.deliveries, outcomes); err != nil {
		return nil, fmt.Errorf("record the evidence: %w", err)
	}
	if err := t.ledger.park(ctx, tx, outcomes, known.seenBefore); err != nil {
		return nil, fmt.Errorf("park: %w", err)
	}
	return outcomes, nil
}

// check makes an outcome for each delivery and consumer. Those that are accepted have no decision yet.
func (b batch) check() []*outcome {
	outcomes := make([]*outcome, len(b.deliveries)*len(b.consumers))
	inParallel(len(b.deliveries), func(i int) {
		for j, c := range b.consumers {
			o := c.check(b.deliveries[i])
			o.failIfOutOfAttempts()
			outcomes[i*len(b.consumers)+j] = o
		}
	})
	return outcomes
}

// acceptedBy are the outcomes of one consumer that have no decision yet.
func acceptedBy(c *consumer, outcomes []*outcome) []*outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool { return o.consumer != c || o.decision != "" })
}
