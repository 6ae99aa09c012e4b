package outbox

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// Run forwards messages and fires timers until ctx ends, and then returns nil. If the publisher
// is a [Log], it also publishes again what that has lost. Several may run on one database.
func (o *Outbox) Run(ctx context.Context) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { o.fireTimers(ctx) })
	beside.Go(func() { o.watchBus(ctx) })

	f := newForwarder(o)
	for ctx.Err() == nil {
		if err := f.round(ctx); err != nil {
			o.config.Log.Warn("cannot forward the outbox; trying again", "error", err)
			wait.Pause(ctx, limits.Poll, nil)
		}
	}
	return nil
}

// forwarder moves messages from the outbox to the publisher.
type forwarder struct {
	*Outbox
	pacer     *pacer
	failed    map[string]time.Time // topics that rest after a failure, so that the others go on
	resendsAt time.Time            // when to look for resends next
}

func newForwarder(o *Outbox) *forwarder {
	return &forwarder{Outbox: o, pacer: newPacer(o.publisher), failed: map[string]time.Time{}}
}

// round sends a batch of new messages. If no more of those wait, it turns to the resends, and then rests.
func (f *forwarder) round(ctx context.Context) error {
	maps.DeleteFunc(f.failed, func(_ string, at time.Time) bool { return time.Since(at) >= limits.Poll })
	batch, err := f.forwardBatch(ctx, newMessages)
	if err != nil || batch.more {
		return err
	}
	if f.resendAsked.Swap(false) || !time.Now().Before(f.resendsAt) {
		rest, err := f.forwardResends(ctx)
		f.resendsAt = time.Now().Add(rest)
		if err != nil {
			return err
		}
	}
	// Under load, a short rest makes batches that are cheaper at every
	// later step. After a lone message there is none.
	time.Sleep(min(time.Duration(batch.sent-1)*2*time.Millisecond, 50*time.Millisecond))
	wait.Pause(ctx, time.Until(f.resendsAt), f.wake)
	return nil
}

// forwardResends sends a batch again if the readers are ready for it, and says when to look for the next.
func (f *forwarder) forwardResends(ctx context.Context) (rest time.Duration, err error) {
	if f.pacer.readersAreBusy(ctx) {
		return limits.Poll / 50, nil
	}
	batch, err := f.forwardBatch(ctx, resends)
	if batch.more {
		f.pacer.watch(batch.rows)
		return 0, err
	}
	f.pacer.reset()
	return limits.Poll, err
}

// forwarded is what came of one batch.
type forwarded struct {
	rows []row
	sent int
	more bool // further rows may be waiting
}

var errNothingSent = errors.New("there is nothing to commit")

// forwardBatch publishes and then commits the mark. A crash between the two
// publishes again: that is why delivery is at least once.
func (f *forwarder) forwardBatch(ctx context.Context, q queue) (forwarded, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
	defer cancel()
	var batch forwarded
	err := pgtx.Run(ctx, f.db, pgtx.ByIndex, func(tx *sql.Tx) error {
		// This marks the rows as sent already. The mark counts only at the commit, and putBackRows undoes it.
		rows, more, err := q.takeBatch(ctx, tx, slices.Collect(maps.Keys(f.failed)))
		if err != nil || len(rows) == 0 {
			return err
		}
		result := f.publish(ctx, rows)
		batch = forwarded{rows: rows, sent: len(rows) - len(result.unsent), more: more}
		if batch.sent == 0 {
			return errNothingSent
		}
		if err := q.putBackRows(ctx, tx, result.unsent); err != nil {
			return err
		}
		for _, stored := range result.placed {
			if err := stored.record(ctx, tx); err != nil {
				return err
			}
		}
		return f.setAside(ctx, tx, result.refused)
	})
	if errors.Is(err, errNothingSent) {
		return batch, nil
	}
	return batch, err
}
