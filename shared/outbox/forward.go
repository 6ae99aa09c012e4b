package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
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

// queue is rows that wait for the bus. waiting locks at most $1 of them outside the
// topics $2, and names them in "ready". take takes the rows of "batch" off the
// queue, and putBack undoes that for the numbers $1, whose operations are $2.
type queue struct {
	waiting, take, putBack string
	paced                  bool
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
	take:    `taken AS (UPDATE outbox SET unsent = false WHERE ` + inBatch + `)`,
	putBack: `UPDATE outbox SET unsent = true FROM unnest($1::bigint[], $2::text[]) AS back (n) WHERE number = n`,
}

var resends = queue{waiting: `
	ready AS (
		SELECT number, operation FROM outbox_resends r WHERE (SELECT topic <> ALL ($2) FROM outbox WHERE number = r.number)
		ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED
	)`,
	take:    `taken AS (DELETE FROM outbox_resends WHERE ` + inBatch + `), tried AS (DELETE FROM outbox_set_aside WHERE ` + inBatch + `)`,
	putBack: `INSERT INTO outbox_resends SELECT * FROM unnest($1::bigint[], $2::text[])`,
	paced:   true,
}

const inBatch = `number = ANY (ARRAY(SELECT number FROM batch))`

var errNothingSent = errors.New("there is nothing to commit")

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
			), batch AS (SELECT * FROM sized WHERE bytes <= $4), `+q.take+`
			SELECT number, size, found, topic, traceparent, operation, CASE WHEN size <= $3 THEN payload END FROM batch ORDER BY number`,
			limits.BatchMessages, postgres.List(slices.Collect(maps.Keys(f.failed))), limits.MessageBytes, limits.BatchBytes)
		if len(rows) == 0 {
			return err
		}
		unsent, refused := f.publish(ctx, rows)
		sent, more = len(rows)-len(unsent), rows[0].Found == limits.BatchMessages || rows[0].Found > len(rows)
		if q.paced {
			f.pacer.watch(rows)
		}
		if sent == 0 {
			return errNothingSent
		}
		if len(unsent) > 0 {
			err = postgres.Exec(ctx, tx, q.putBack,
				postgres.Array(unsent, func(r row) int64 { return r.Number }), postgres.Array(unsent, func(r row) string { return r.Operation }))
		}
		return cmp.Or(err, f.setAside(ctx, tx, refused))
	})
	if errors.Is(err, errNothingSent) {
		err = nil
	}
	return sent, more, err
}
