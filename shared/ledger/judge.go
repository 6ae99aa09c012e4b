package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// hearing is a batch before its consumers.
type hearing struct {
	arrivals  []*arrival
	consumers []*consumer

	// isolate parks the messages that a handler fails on, instead of failing the batch.
	isolate bool
	// failed holds failures that are known already and need no new try.
	failed map[failure]string
}

type failure struct {
	consumer string
	digest   digest
}

// judge is the ledger's transaction. It returns a verdict for each arrival
// and consumer, in the order of arrival.
func (h hearing) judge(ctx context.Context, tx *sql.Tx) ([]*verdict, error) {
	verdicts := make([]*verdict, 0, len(h.arrivals)*len(h.consumers))
	accepted := map[*consumer][]*verdict{}
	for _, a := range h.arrivals {
		for _, c := range h.consumers {
			v := c.examine(a)
			if reason, failed := h.failed[failure{c.name, a.digest}]; failed {
				v.decide(HandlerFailed, reason)
			}
			if verdicts = append(verdicts, v); v.decision == "" {
				accepted[c] = append(accepted[c], v)
			}
		}
	}
	seen, err := keep(ctx, tx, h.arrivals)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	familiar := len(seen) > 0
	for _, v := range verdicts {
		key := sightingOf(v.by.name, v.identity(), v.inbox)
		v.kind, seen[key] = deliveryKind(v.replayed, seen[key]), true
	}
	apply := apply
	if h.isolate {
		apply = applyApart
	}
	for _, c := range h.consumers {
		if err := apply(ctx, tx, c, accepted[c]); err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := record(ctx, tx, verdicts); err != nil {
		return nil, fmt.Errorf("record the evidence: %w", err)
	}
	if err := park(ctx, tx, verdicts, familiar); err != nil {
		return nil, fmt.Errorf("park: %w", err)
	}
	return verdicts, nil
}

// apply takes the receipts, and gives the handler the messages that won one.
func apply(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*verdict) (err error) {
	for _, v := range accepted {
		v.decide(AlreadyPresent, "") // unless a receipt or the handler says otherwise
		v.schemaVersion, v.resultVersion = v.SchemaVersion, c.resultVersion
	}
	if !c.unguarded && len(accepted) > 0 {
		if accepted, err = takeReceipts(ctx, tx, c, accepted); err != nil {
			return fmt.Errorf("take the receipts: %w", err)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	effective, err := c.handle(ctx, tx, accepted)
	if err != nil && !postgres.Transient(err) {
		return handlerError{err}
	}
	for _, v := range effective {
		v.decision = Recorded
	}
	return err
}

// handlerError is a failure that a message may be to blame for.
type handlerError struct{ error }

// applyApart halves a failing batch until the messages at fault stand alone.
func applyApart(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*verdict) error {
	for try, began := 1, time.Now(); ; try++ {
		if err := postgres.Exec(ctx, tx, `SAVEPOINT apart`); err != nil {
			return err
		}
		err := apply(ctx, tx, c, accepted)
		if err == nil {
			return postgres.Exec(ctx, tx, `RELEASE apart`)
		}
		if _, blamed := errors.AsType[handlerError](err); !blamed {
			return err
		}
		if err := postgres.Exec(ctx, tx, `ROLLBACK TO apart; RELEASE apart`); err != nil {
			return err
		}
		if len(accepted) > 1 {
			for half := range slices.Chunk(accepted, (len(accepted)+1)/2) {
				if err := applyApart(ctx, tx, c, half); err != nil {
					return err
				}
			}
			return nil
		}
		if outOfTries(try, began) {
			accepted[0].decide(HandlerFailed, "the handler keeps failing: "+text.Short(err.Error(), 300))
			return nil
		}
	}
}

func outOfTries(try int, began time.Time) bool { return try >= 3 || time.Since(began) > 5*time.Second }

// hear runs work in a transaction, again if a handler or a deadlock spoils it,
// and at last with isolate set. The transaction has a deadline of its own:
// neither the bus's ack deadline nor a shutdown cuts it short.
func hear(ctx context.Context, db postgres.Beginner, work func(ctx context.Context, tx *sql.Tx, isolate bool) error) error {
	isolate := false
	for try, began := 1, time.Now(); ; try++ {
		own, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
		err := postgres.InTx(own, db, func(tx *sql.Tx) error { return work(own, tx, isolate) })
		cancel()
		_, blamed := errors.AsType[handlerError](err)
		if ctx.Err() != nil || (!blamed && !postgres.Deadlocked(err)) {
			return err
		}
		isolate = isolate || (blamed && outOfTries(try, began))
		bus.Pause(ctx, min(time.Duration(try)*50*time.Millisecond, limits.Poll), nil)
	}
}
