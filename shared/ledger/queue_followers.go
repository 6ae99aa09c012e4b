package ledger

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A delivery's followers are the later ones about its subject that have had no try. They get its due
// time, which keeps them out of the way of other subjects. Their order does not depend on that: earlier keeps it.

// aboutSubject is SQL for the rows of the consumer $1 and the subject $2.
const aboutSubject = ` FROM ledger_queue WHERE subject = $2 AND consumer = $1 AND ` + holdsUp

// holdFollowers makes them wait until a delivery is due.
func holdFollowers(ctx context.Context, tx *sql.Tx, c *consumer, d *delivery, number int64, due time.Time) error {
	return postgres.Exec(ctx, tx, `
		UPDATE ledger_queue SET due_at = $4 WHERE consumer = $1 AND number = ANY (ARRAY(
			SELECT number`+aboutSubject+` AND number > $3 AND attempts = 0 ORDER BY due_at))`,
		c.name, d.about, number, due)
}

// holdLateFollowers is for those that were queued just as their delivery was postponed, so that
// neither transaction saw the other. Left untried, they would count as a backlog that never moves.
func (l *Ledger) holdLateFollowers(ctx context.Context, c *consumer) error {
	return postgres.Exec(pgtx.With(ctx, pgtx.ByIndex), l.db, `
		WITH oldest AS (
			SELECT number FROM ledger_queue WHERE consumer = $1 AND `+isUntried+` ORDER BY number LIMIT $2
		), late AS MATERIALIZED (
			SELECT q.number, ahead.due_at FROM ledger_queue q, LATERAL (
				SELECT due_at FROM ledger_queue
				WHERE subject = q.subject AND consumer = $1 AND `+holdsUp+` AND number < q.number AND `+isWaiting+`
				ORDER BY due_at DESC LIMIT 1 FOR SHARE SKIP LOCKED
			) ahead
			WHERE consumer = $1 AND q.number = ANY (ARRAY(TABLE oldest)) AND q.`+isUntried+` FOR UPDATE OF q SKIP LOCKED
		)
		UPDATE ledger_queue q SET due_at = late.due_at FROM late WHERE consumer = $1 AND q.number = late.number`,
		c.name, limits.BatchMessages)
}

// releaseFollowers lets them go on, as far as the next delivery that holds them up. If this one was parked,
// its repeats take over its failures, or each would hold up the subject for another hour.
func releaseFollowers(ctx context.Context, tx *sql.Tx, c *consumer, d *delivery, number int64) error {
	failures := 0
	if r := d.records[c]; r != nil && r.parked != "" {
		failures = r.failures
	}
	return postgres.Exec(ctx, tx, `
		WITH waiting AS MATERIALIZED (
			SELECT number, attempts`+aboutSubject+` AND due_at > '-infinity' AND number > $3 ORDER BY due_at
		)
		UPDATE ledger_queue SET due_at = '-infinity', failures = greatest(failures, CASE WHEN inbox = $4 THEN $5::int END)
		WHERE consumer = $1 AND number = ANY (ARRAY(
			SELECT number FROM waiting WHERE (number >= (SELECT min(number) FROM waiting WHERE attempts > 0)) IS NOT TRUE))`,
		c.name, d.about, number, d.inbox, failures)
}
