package outbox

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// row is a message that waits for the publisher.
type row struct {
	Number, Size                  int64
	Found                         int // how many rows were ready, this one among them
	Topic, TraceParent, Operation string
	Stamp                         string
	Payload                       []byte // nil if it is over the limit
}

// queue is the SQL for one kind of waiting row: new messages, or resends.
type queue struct {
	// waiting locks at most $1 rows outside the topics $2, and names them in "ready".
	waiting string
	// take takes the rows of "batch" off the queue.
	take string
	// putBack undoes that for the numbers $1, whose operations are $2.
	putBack string
}

// Rows are found by their mark and not by a cursor, so one that commits late is
// not skipped. One waits while another forwarder holds an earlier row with its subject.
var newMessages = queue{
	waiting: `
		locked AS (
			SELECT number, subject, operation FROM outbox WHERE unsent AND topic <> ALL ($2)
			ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED
		), elsewhere AS MATERIALIZED (
			SELECT number, subject FROM outbox WHERE unsent AND topic <> ALL ($2)
			AND number < (SELECT max(number) FROM locked) AND number NOT IN (SELECT number FROM locked)
		), ready AS (
			SELECT number, operation FROM locked l
			WHERE NOT EXISTS (SELECT FROM elsewhere WHERE subject = l.subject AND number < l.number)
		)`,
	take:    `taken AS (UPDATE outbox SET unsent = false WHERE ` + inBatch + `)`,
	putBack: `UPDATE outbox SET unsent = true FROM unnest($1::bigint[], $2::text[]) AS back (n) WHERE number = n`,
}

// The lock on the message makes a Forget wait until the publisher has it, so that it is on the bus when that is swept.
var resends = queue{
	waiting: `
		ready AS (
			SELECT number, operation FROM outbox_resends r
			WHERE (SELECT topic <> ALL ($2) FROM outbox WHERE number = r.number FOR KEY SHARE SKIP LOCKED)
			ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED
		)`,
	take: `
		taken AS (DELETE FROM outbox_resends WHERE ` + inBatch + `),
		tried AS (DELETE FROM outbox_set_aside WHERE ` + inBatch + `)`,
	putBack: `INSERT INTO outbox_resends SELECT * FROM unnest($1::bigint[], $2::text[])`,
}

const inBatch = `number = ANY (ARRAY(SELECT number FROM batch))`

// takeBatch takes the next rows off the queue, but none of the resting topics. more says that it has left some.
func (q queue) takeBatch(ctx context.Context, tx *sql.Tx, resting []string) (rows []row, more bool, err error) {
	rows, err = postgres.Select[row](ctx, tx, `
		WITH `+q.waiting+`, sized AS (
			SELECT r.*, topic, traceparent, created_at, payload, length(payload) AS size, count(*) OVER () AS found,
			       sum(least(length(payload), $3)) OVER (ORDER BY number) AS bytes
			FROM ready r,
			LATERAL (SELECT topic, traceparent, created_at, payload FROM outbox WHERE number = r.number LIMIT 1) o
		), batch AS (
			SELECT * FROM sized WHERE bytes <= $4
		), `+q.take+`
		SELECT number, size, found, topic, traceparent, operation, `+stampOfRow+`, CASE WHEN size <= $3 THEN payload END
		FROM batch ORDER BY number`,
		limits.BatchMessages, postgres.List(resting), limits.MessageBytes, limits.BatchBytes)
	if err != nil || len(rows) == 0 {
		return nil, false, err
	}
	found := rows[0].Found
	return rows, found == limits.BatchMessages || found > len(rows), nil
}

func (q queue) putBackRows(ctx context.Context, tx *sql.Tx, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	numbers := postgres.Array(rows, func(r row) int64 { return r.Number })
	operations := postgres.Array(rows, func(r row) string { return r.Operation })
	return postgres.Exec(ctx, tx, q.putBack, numbers, operations)
}
