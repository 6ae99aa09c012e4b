package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// workOffQueue gives a consumer its untried deliveries, in batches, oldest first.
func (l *Ledger) workOffQueue(ctx context.Context, c *consumer) {
	size := batchSize(limits.BatchMessages)
	for ctx.Err() == nil {
		more, err := l.tryUntried(context.WithoutCancel(ctx), c, &size)
		if err == nil && !more {
			err = l.holdLateFollowers(context.WithoutCancel(ctx), c)
		}
		switch {
		case err != nil:
			l.noteQueueTrouble(c, err)
			wait.Pause(ctx, limits.Poll, nil)
		case !more:
			wait.Pause(ctx, time.Hour, c.hasQueue)
		}
	}
}

// tryUntried takes one batch, and says whether there may be another.
func (l *Ledger) tryUntried(ctx context.Context, c *consumer, size *batchSize) (more bool, _ error) {
	rows, err := l.untriedRows(ctx, c, int(*size))
	if err != nil || len(rows) == 0 {
		return false, err
	}
	b, err := l.batchOf(ctx, c, rows)
	if err != nil || len(b.deliveries) == 0 {
		return true, err
	}

	began := time.Now()
	_, err = b.tryOnce(ctx)
	size.adjust(b, time.Since(began), err)
	err = b.followUp(ctx, err)
	if errors.Is(err, errTaken) { // that replica is working off the queue
		return false, nil
	}
	return true, err
}

// followUp deals with the culprit of a batch from the queue: it is postponed or parked.
// The other deliveries stay where they are. It returns an outage, or errTaken.
func (b batch) followUp(ctx context.Context, tried error) error {
	f, failed := errors.AsType[*failure](tried)
	if !failed {
		return tried
	}
	d, c := f.culprit(b)
	if d == nil { // a smaller batch will show
		return nil
	}

	if b.ledger.blame(d, c, f).parked != "" {
		_, err := b.ledger.claiming(c, b.origin, []*delivery{d}).tryOnce(ctx) // its record keeps it from the handler
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limits.TransactionTime)
	defer cancel()
	err := pgtx.Run(ctx, b.ledger.db, pgtx.ByIndex, func(tx *sql.Tx) error {
		return b.ledger.postpone(ctx, tx, c, d, d.queued)
	})
	if err != nil {
		return err
	}
	c.health.noteProgress()
	wait.Wake(c.hasQueue) // after Later, others about the subject may go ahead
	wait.Wake(b.ledger.hasRetries)
	return nil
}

func (l *Ledger) noteQueueTrouble(c *consumer, err error) {
	c.health.noteTrouble(err)
	l.config.Log.Warn("cannot process the queue; trying again", "consumer", c.name, "error", err)
}
