package ledger

import (
	"context"
	"errors"
	"time"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/limits"
)

// shared/explore runs one thing at a time, so it cannot call Run. It does Run's work through these, with no goroutines.

func (l *Ledger) runUnder(explorer *seam.Explorer) {
	l.explored = true
	l.running.Store(true)
	for _, c := range l.consumers {
		c.retries = c.fewRetries() // more would only make every schedule longer
	}
	explorer.WorkOffQueues = l.workOffQueuesOnce
	explorer.MakeCalls = l.makeDueCalls
}

// workOffQueuesOnce goes on until nothing is untried or due.
func (l *Ledger) workOffQueuesOnce(ctx context.Context) error {
	for {
		for _, c := range l.enabled() {
			if err := l.tryAllUntried(ctx, c); err != nil {
				return err
			}
		}
		due, _, err := l.dueRows(ctx, 1, nil)
		if err != nil || len(due) == 0 {
			return err
		}
		if err := l.retry(ctx, due[0]); err != nil {
			return err
		}
	}
}

func (l *Ledger) tryAllUntried(ctx context.Context, c *consumer) error {
	size := batchSize(limits.BatchMessages)
	for {
		more, err := l.tryUntried(ctx, c, &size)
		if err != nil || !more {
			return err
		}
	}
}

// makeDueCalls is one round of makeCalls.
func (l *Ledger) makeDueCalls(ctx context.Context) error {
	for _, c := range l.enabled() {
		if c.effect != ExternalEffect {
			continue
		}
		c.breaker.reset() // its pauses have passed
		leases, err := l.lease(ctx, c, callsAtOnce)
		for _, held := range leases {
			err = errors.Join(err, l.makeCall(ctx, c, held, time.Now().Add(limits.TransactionTime)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
