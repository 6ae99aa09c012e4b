package ledger

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// blame adds a failure to the record of its culprit, and returns that.
func (l *Ledger) blame(d *delivery, c *consumer, f *failure) *record {
	r := d.recordFor(c)
	r.add(f, c.retries)
	if l.config.SkipPauses && f.cause != AskedForLater {
		r.pause = -time.Minute // due, also for a reader who has looked at the clock just before
	}
	if r.parked != "" { // the decision is logged
		return r
	}

	level := slog.LevelInfo
	if f.cause == Failed {
		level = slog.LevelWarn
	}
	l.config.Log.Log(context.Background(), level, "a message will be tried again",
		"consumer", c.name, "source", d.Source, "id", d.ID,
		"cause", f.cause, "error", r.lastError, "failed_attempts", r.failures, "pause", max(0, r.pause).String())
	return r
}

// postpone stores a delivery's record in its row of the queue, with the time of its next try.
func (l *Ledger) postpone(ctx context.Context, tx *sql.Tx, c *consumer, d *delivery, number int64) error {
	r := d.records[c]
	due := l.config.Clock.Now().Add(r.pause)
	stored, err := postgres.Changed(ctx, tx, `
		UPDATE ledger_queue SET due_at = $3, attempts = $4, failures = $5, cause = $6, first_error = $7, last_error = $8
		WHERE consumer = $1 AND number = $2 AND attempts = $4 - 1`,
		c.name, number, due, r.tries, r.failures, r.cause, r.firstError, r.lastError)
	switch {
	case err != nil || !stored: // another replica has tried it meanwhile
		return err
	case r.cause == AskedForLater:
		return releaseFollowers(ctx, tx, c, d, number)
	}
	return holdFollowers(ctx, tx, c, d, number, due)
}

// retryWhenDue runs a few retries at once, so that one that hangs holds up no other.
func (l *Ledger) retryWhenDue(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	busy := map[int64]bool{} // by number in the queue
	finished := make(chan int64, limits.Retries)
	for ctx.Err() == nil {
		for len(finished) > 0 {
			delete(busy, <-finished)
		}
		rows, next, err := l.dueRows(ctx, limits.Retries-len(busy), slices.Collect(maps.Keys(busy)))
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot look for retries; trying again", "error", err)
			wait.Pause(ctx, limits.Poll, nil)
			continue
		}
		for _, row := range rows {
			busy[row.Number] = true
			workers.Go(func() {
				if l.retry(context.WithoutCancel(ctx), row) != nil {
					wait.Pause(ctx, limits.Poll, nil)
				}
				finished <- row.Number
				wait.Wake(l.hasRetries)
			})
		}
		l.config.Clock.Sleep(ctx, next, l.hasRetries)
	}
}

// dueRows returns the waiting rows whose time and turn have come, and when the next one is due.
// It leaves out the busy ones, and those that another replica is trying.
func (l *Ledger) dueRows(ctx context.Context, most int, busy []int64) (rows []queueRow, next time.Time, err error) {
	now := l.config.Clock.Now()
	next = now.Add(time.Hour)
	if most == 0 {
		return nil, next, nil
	}
	names := postgres.Array(l.enabled(), func(c *consumer) string { return c.name })
	ctx = pgtx.With(ctx, pgtx.ByIndex+`SET LOCAL synchronous_commit = off;`)
	rows, err = postgres.Select[queueRow](ctx, l.db, `
		SELECT `+queueColumns+` FROM unnest($1::text[]) AS name, LATERAL (
			SELECT * FROM ledger_queue q
			WHERE consumer = name AND `+isWaiting+` AND due_at <= $2
			AND number <> ALL (coalesce($3::bigint[], '{}')) AND `+earlier(`true`)+` IS NULL
			ORDER BY due_at, number LIMIT $4 FOR KEY SHARE SKIP LOCKED
		) due ORDER BY due_at, number LIMIT $4`, names, now, postgres.List(busy), most)
	if err != nil || len(rows) == most {
		return rows, next, err
	}
	next, err = postgres.One[time.Time](ctx, l.db, `
		SELECT least($3, min((
			SELECT min(due_at) FROM ledger_queue WHERE consumer = name AND `+isWaiting+` AND due_at > $2)))
		FROM unnest($1::text[]) AS name`, names, now, next)
	return rows, next, err
}

// retry gives one waiting delivery a transaction of its own. It returns an outage.
func (l *Ledger) retry(ctx context.Context, row queueRow) error {
	c, err := l.find(row.Consumer)
	if err != nil {
		return err
	}
	b, err := l.batchOf(ctx, c, []queueRow{row})
	if len(b.deliveries) > 0 {
		b = l.claiming(c, fromRetry, b.deliveries)
		_, err = b.tryOnce(ctx)
		err = b.followUp(ctx, err)
	}
	if err != nil && !errors.Is(err, errTaken) {
		l.noteQueueTrouble(c, err)
		return err
	}
	wait.Wake(c.hasQueue) // its followers may go on
	return nil
}
