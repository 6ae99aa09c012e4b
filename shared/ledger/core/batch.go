package core

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// batch is a batch before its consumers.
type batch struct {
	deliveries []*delivery
	consumers  []*consumer

	// pieces, unless 0, is the size of the pieces in which handlers get the
	// batch. A message that one fails on is then parked, and the rest commit.
	pieces int
	// failed holds the failures that were found so, and need no new try.
	failed Failures
}

// Failures holds the reason for each message that a handler keeps failing on.
type Failures map[failure]string

type failure struct {
	consumer string
	digest   digest
}

// decide is the ledger's transaction. It returns an outcome for each delivery
// and consumer, in the order of arrival.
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
	known, err := addToInbox(ctx, tx, b.deliveries, b.consumers)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	for _, o := range outcomes {
		key := evidenceKeyOf(o.consumer.name, o.identity(), o.inbox)
		o.kind, known.seen[key] = deliveryKind(o.replayed, known.seen[key]), true
	}
	for _, c := range b.consumers {
		if b.pieces == 0 {
			err = apply(ctx, tx, c, accepted[c])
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
func apply(ctx context.Context, tx *sql.Tx, c *consumer, accepted []*outcome) (err error) {
	for _, o := range accepted {
		o.set(AlreadyPresent, "") // unless a receipt or the handler says otherwise
		o.schemaVersion, o.resultVersion = o.SchemaVersion, c.resultVersion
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
	for _, o := range effective {
		o.decision = Recorded
	}
	return err
}
