package outbox

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// forwarder moves messages from the outbox to the bus.
type forwarder struct {
	*Outbox
	pacer  pacer
	failed map[string]time.Time // topics that rest after a failure, so that the others go on
}

func (o *Outbox) forward(ctx context.Context) error {
	f := forwarder{o, pacer{bus: o.Bus}, map[string]time.Time{}}
	for resendsAt := time.Now(); ctx.Err() == nil; {
		maps.DeleteFunc(f.failed, func(_ string, at time.Time) bool { return time.Since(at) >= limits.Poll })
		sent, more, err := f.forwardBatch(ctx, newMessages)
		if err == nil && !more && (o.resendAsked.Swap(false) || !time.Now().Before(resendsAt)) {
			var rest time.Duration
			rest, err = f.forwardResends(ctx)
			resendsAt = time.Now().Add(rest)
		}
		switch {
		case err != nil:
			o.Log.Warn("cannot forward the outbox; trying again", "error", err)
			bus.Pause(ctx, limits.Poll, nil)
		case !more:
			// Under load, a short rest makes batches that are cheaper at every
			// later step. After a lone message there is none.
			time.Sleep(min(time.Duration(sent-1)*2*time.Millisecond, 50*time.Millisecond))
			bus.Pause(ctx, time.Until(resendsAt), o.wake)
		}
	}
	return nil
}

// forwardResends sends a batch again if the readers are ready for it, and says when to look for the next.
func (f *forwarder) forwardResends(ctx context.Context) (rest time.Duration, err error) {
	if f.pacer.readersAreBusy(ctx) {
		return limits.Poll / 50, nil
	}
	_, more, err := f.forwardBatch(ctx, resends)
	if !more {
		f.pacer.reset()
		return limits.Poll, err
	}
	return 0, err
}

// queue is rows that wait for the bus. waiting locks at most $1 of them outside
// the topics $2, and names them in "ready". sent takes the numbers $1 off the queue.
type queue struct {
	waiting, sent string
	paced         bool
}

// Rows are found by their mark and not by a cursor, so one that commits late is
// not skipped. One waits while another forwarder holds an earlier row with its subject.
var newMessages = queue{waiting: `
	locked AS (
		SELECT number, subject, operation FROM outbox WHERE unsent AND topic <> ALL ($2) ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED
	), elsewhere AS MATERIALIZED (
		SELECT number, subject FROM outbox
		WHERE unsent AND topic <> ALL ($2) AND number < (SELECT max(number) FROM locked) AND number NOT IN (SELECT number FROM locked)
	), ready AS (
		SELECT number, operation FROM locked l WHERE NOT EXISTS (SELECT FROM elsewhere WHERE subject = l.subject AND number < l.number)
	)`,
	sent: `UPDATE outbox SET unsent = false WHERE number = ANY ($1)`,
}

var resends = queue{waiting: `
	ready AS (
		SELECT number, operation FROM outbox_resends r WHERE (SELECT topic <> ALL ($2) FROM outbox WHERE number = r.number)
		ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED
	)`,
	sent:  `WITH through AS (DELETE FROM outbox_set_aside WHERE number = ANY ($1)) DELETE FROM outbox_resends WHERE number = ANY ($1)`,
	paced: true,
}

// forwardBatch publishes and then commits the mark. A crash between the two
// publishes again: that is why delivery is at least once.
func (f *forwarder) forwardBatch(ctx context.Context, q queue) (sent int, more bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
	defer cancel()
	err = pgtx.Run(ctx, f.DB, pgtx.ByIndex, func(tx *sql.Tx) error {
		rows, err := postgres.Select[row](ctx, tx, `
			WITH `+q.waiting+`, sized AS (
				SELECT r.*, topic, traceparent, payload, length(payload) AS size, count(*) OVER () AS found,
				       sum(least(length(payload), $3)) OVER (ORDER BY number) AS bytes
				FROM ready r, LATERAL (SELECT topic, traceparent, payload FROM outbox WHERE number = r.number LIMIT 1) o
			)
			SELECT number, size, found, topic, traceparent, operation, CASE WHEN size <= $3 THEN payload END
			FROM sized WHERE bytes <= $4 ORDER BY number`,
			limits.BatchMessages, postgres.List(slices.Collect(maps.Keys(f.failed))), limits.MessageBytes, limits.BatchBytes)
		if len(rows) == 0 {
			return err
		}
		done, refused := f.publish(ctx, rows)
		sent, more = len(done), rows[0].Found == limits.BatchMessages || rows[0].Found > len(rows)
		if q.paced {
			f.pacer.watch(rows)
		}
		if err := postgres.Exec(ctx, tx, q.sent, postgres.List(done)); err != nil {
			return err
		}
		return f.setAside(ctx, tx, refused)
	})
	return sent, more, err
}
