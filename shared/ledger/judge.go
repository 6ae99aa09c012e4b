package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// hearing is a batch before its consumers.
type hearing struct {
	arrivals  []*arrival
	consumers []*consumer

	// pieces, unless 0, is the size of the pieces in which handlers get the
	// batch. A message that one fails on is then parked, and the rest commit.
	pieces int
	// failed holds the failures that were found so, and need no new try.
	failed map[failure]string
}

type failure struct {
	consumer string
	digest   digest
}

// judge is the ledger's transaction. It returns a verdict for each arrival
// and consumer, in the order of arrival.
func (h hearing) judge(ctx context.Context, tx *sql.Tx) ([]*verdict, error) {
	verdicts := make([]*verdict, len(h.arrivals)*len(h.consumers))
	inParallel(len(h.arrivals), func(i int) {
		for j, c := range h.consumers {
			verdicts[i*len(h.consumers)+j] = c.examine(h.arrivals[i])
		}
	})
	accepted := map[*consumer][]*verdict{}
	for _, v := range verdicts {
		if reason, failed := h.failed[failure{v.by.name, v.digest}]; failed {
			v.decide(HandlerFailed, reason)
		}
		if v.decision == "" {
			accepted[v.by] = append(accepted[v.by], v)
		}
	}
	past, err := keep(ctx, tx, h.arrivals, h.consumers)
	if err != nil {
		return nil, fmt.Errorf("keep the messages: %w", err)
	}
	for _, v := range verdicts {
		key := sightingOf(v.by.name, v.identity(), v.inbox)
		v.kind, past.seen[key] = deliveryKind(v.replayed, past.seen[key]), true
	}
	for _, c := range h.consumers {
		if h.pieces == 0 {
			err = apply(ctx, tx, c, accepted[c])
		} else {
			err = h.applyInPieces(ctx, tx, c, accepted[c], h.pieces)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := record(ctx, tx, verdicts); err != nil {
		return nil, fmt.Errorf("record the evidence: %w", err)
	}
	if err := park(ctx, tx, verdicts, past.familiar); err != nil {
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
