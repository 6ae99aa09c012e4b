package ledger

import (
	"context"
	"database/sql"
	"errors"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// This file turns rows of ledger_queue into a batch, which deletes them when it commits.

// queueRow has the columns of queueColumns.
type queueRow struct {
	Number, Inbox     int64
	Consumer, Subject string
	Operation         *operation.Operation
	Tries, Failures   int
	FirstError        string
}

const queueColumns = `number, inbox, consumer, coalesce(subject, ''),
	CASE WHEN operation IS NOT NULL THEN json_build_object('id', operation) END, attempts, failures, first_error`

// earlier is SQL that finds a row in front of the row q, with its subject, that meets a condition.
func earlier(condition string) string {
	return `(SELECT true FROM ledger_queue
		WHERE subject = q.subject AND consumer = q.consumer AND ` + holdsUp + ` AND number < q.number AND ` + condition + `
		ORDER BY due_at, number LIMIT 1)`
}

// untriedRows leaves out the rare row that was queued just as an earlier one with its subject was postponed.
func (l *Ledger) untriedRows(ctx context.Context, c *consumer, most int) ([]queueRow, error) {
	return postgres.Select[queueRow](pgtx.With(ctx, pgtx.ByIndex), l.db, `
		SELECT `+queueColumns+` FROM (
			SELECT *, sum((SELECT length(payload) FROM ledger_inbox WHERE number = q.inbox)) OVER (ORDER BY number) AS bytes
			FROM ledger_queue q WHERE consumer = $1 AND `+isUntried+` AND `+earlier(`due_at > '-infinity'`)+` IS NULL
			ORDER BY number LIMIT $2
		) next WHERE coalesce(bytes, 0) <= $3 ORDER BY number`, c.name, most, limits.BatchBytes)
}

// batchOf loads the rows' messages. If it had to mend a row, the batch is empty, and the rows must be read again.
func (l *Ledger) batchOf(ctx context.Context, c *consumer, rows []queueRow) (batch, error) {
	var inboxes []int64
	for _, r := range rows {
		inboxes = append(inboxes, r.Inbox)
	}
	kept, err := l.load(pgtx.With(ctx, pgtx.ByIndex), l.db, inboxes)
	if err != nil {
		return batch{}, err
	}
	byInbox := map[int64]delivery{}
	for _, d := range kept {
		byInbox[d.inbox] = *d
	}

	var deliveries, named []*delivery
	var orphans []int64 // left by the restore of a backup that is older than the queue
	for _, r := range rows {
		d, found := byInbox[r.Inbox]
		if !found {
			orphans = append(orphans, r.Number)
			continue
		}
		r.addTo(&d, c)
		deliveries = append(deliveries, &d)
		if r.Subject == "" && c.check(&d).decision == "" {
			named = append(named, &d)
		}
	}
	if len(orphans) > 0 || len(named) > 0 {
		return batch{}, l.mendRows(ctx, c, orphans, named)
	}
	return l.claiming(c, fromQueue, deliveries), nil
}

func (r queueRow) addTo(d *delivery, c *consumer) {
	d.Incoming = new(*d.Incoming) // the same message can be queued twice
	d.Operation = r.Operation
	d.queued = r.Number
	d.queuedTries = r.Tries
	if r.Tries > 0 || r.Failures > 0 {
		*d.recordFor(c) = record{tries: r.Tries, failures: r.Failures, firstError: r.FirstError}
	}
}

// mendRows deletes the rows that have no message, and adds the subjects that only this consumer can read.
func (l *Ledger) mendRows(ctx context.Context, c *consumer, orphans []int64, named []*delivery) error {
	return postgres.Exec(ctx, l.db, `
		WITH orphans AS (DELETE FROM ledger_queue WHERE consumer = $1 AND number = ANY ($2))
		UPDATE ledger_queue SET subject = about FROM unnest($3::bigint[], $4::text[]) AS d (queued, about)
		WHERE consumer = $1 AND number = queued`,
		c.name, postgres.List(orphans),
		postgres.Array(named, func(d *delivery) int64 { return d.queued }),
		postgres.Array(named, func(d *delivery) string { return d.about }))
}

// claiming is a batch that begins by taking its deliveries out of the queue.
func (l *Ledger) claiming(c *consumer, from origin, deliveries []*delivery) batch {
	b := batch{
		ledger:     l,
		deliveries: deliveries,
		consumers:  []*consumer{c},
		origin:     from,
		timeLimit:  limits.FirstTryTime,
		before:     func(ctx context.Context, tx *sql.Tx) error { return claim(ctx, tx, c, deliveries) },
	}
	if from == fromRetry {
		d := deliveries[0]
		b.timeLimit = limits.TransactionTime
		b.after = func(ctx context.Context, tx *sql.Tx) error { return releaseFollowers(ctx, tx, c, d, d.queued) }
	}
	return b
}

var errTaken = errors.New("another replica has taken these deliveries")

// claim deletes the rows, unless another replica is trying one of them, or has since they were read.
// Whether each is in doubt is read only now, since a restore may just have been noticed.
func claim(ctx context.Context, tx *sql.Tx, c *consumer, deliveries []*delivery) error {
	inDoubt, err := postgres.Select[bool](ctx, tx, `
		WITH free AS (
			SELECT number FROM unnest($2::bigint[], $3::int[]) AS d (queued, tries), LATERAL (
				SELECT number FROM ledger_queue WHERE consumer = $1 AND number = queued AND attempts = tries
				FOR UPDATE SKIP LOCKED) q
		), taken AS (
			DELETE FROM ledger_queue WHERE consumer = $1 AND number = ANY (ARRAY(TABLE free)) RETURNING number, in_doubt
		)
		SELECT in_doubt FROM taken ORDER BY number`,
		c.name,
		postgres.Array(deliveries, func(d *delivery) int64 { return d.queued }),
		postgres.Array(deliveries, func(d *delivery) int64 { return int64(d.queuedTries) }))
	if err != nil {
		return err
	}
	if len(inDoubt) < len(deliveries) {
		return errTaken
	}
	for i, d := range deliveries {
		d.InDoubt = inDoubt[i]
	}
	return nil
}
