package ledger

import (
	"context"
	"errors"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// Two callers cannot leave a failure to the queue: a replay, whose operator waits to hear
// what came of it, and Receive before Run. They get the same tries, there and then.

// tryFunc is tryOnce, or something in its place.
type tryFunc func(context.Context, batch) ([]*outcome, error)

// decideAll goes on until each delivery of one consumer has a decision, and returns those that it has got.
func (b batch) decideAll(ctx context.Context, size *batchSize, try tryFunc) (all []*outcome, _ error) {
	for rest := b.deliveries; len(rest) > 0; {
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		b.deliveries = rest[:min(int(*size), len(rest))]
		b.timeLimit = limits.FirstTryTime
		if len(b.deliveries) == 1 {
			b.timeLimit = limits.TransactionTime
		}

		began := time.Now()
		outcomes, err := try(ctx, b)
		size.adjust(b, time.Since(began), err)
		if err == nil {
			all = append(all, outcomes...)
			rest = rest[len(b.deliveries):]
		} else if err := b.prepareNextTry(ctx, err); err != nil {
			return all, err
		}
	}
	return all, nil
}

// prepareNextTry blames the culprit, if that is known, and waits out its pause. It returns an outage.
func (b batch) prepareNextTry(ctx context.Context, tried error) error {
	f, failed := errors.AsType[*failure](tried)
	if !failed || f.cause == Interrupted && !f.timedOut {
		return tried
	}
	d, c := f.culprit(b)
	if d == nil {
		return nil
	}
	r := d.recordFor(c)
	if r.parked != "" { // then it was not this message's handler that failed
		return tried
	}
	if f.cause == AskedForLater { // nobody can wait here
		f.cause = Failed
	}
	if d.replayed {
		r.add(f, nil)
	} else {
		r.add(f, c.fewRetries())
	}
	if r.parked == "" {
		wait.Pause(ctx, min(r.pause, limits.FirstRetry), nil)
	}
	return nil
}

// finishWithoutQueue follows a failed try of one message. Each consumer then gets it in transactions of its own.
func (b batch) finishWithoutQueue(ctx context.Context, tried error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) { // the broker's: a redelivery would only meet it again
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*limits.TransactionTime)
		defer cancel()
	} else if err := b.prepareNextTry(ctx, tried); err != nil {
		return err
	}

	tryOnce := func(ctx context.Context, b batch) ([]*outcome, error) { return b.tryOnce(ctx) }
	for i, c := range b.consumers {
		own := b
		own.consumers = []*consumer{c}
		if i < len(b.consumers)-1 { // the last one's transaction queues for the contracts that run elsewhere
			own.origin = fromCaller
		}
		if _, err := own.decideAll(ctx, new(batchSize(1)), tryOnce); err != nil {
			return err
		}
	}
	return nil
}

// fewRetries is for those who cannot spend an hour.
func (c *consumer) fewRetries() []time.Duration { return c.retries[:min(len(c.retries), 5)] }
