package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

var errTaken = errors.New("another replica has processed these")

// workOffQueue processes a consumer's queue, oldest first.
func (l *Ledger) workOffQueue(ctx context.Context, c *consumer) {
	fits := limits.BatchMessages
	for ; ctx.Err() == nil; wait.Pause(ctx, time.Hour, c.hasQueue) {
		for more := true; more && ctx.Err() == nil; {
			var err error
			if more, err = l.processQueued(ctx, c, &fits); err != nil && ctx.Err() == nil {
				l.config.Log.Warn("cannot process the queue; trying again", "consumer", c.name, "error", err)
				wait.Pause(ctx, limits.Poll, nil)
			}
		}
	}
}

// processQueued takes one batch, and says whether there may be another.
func (l *Ledger) processQueued(ctx context.Context, c *consumer, fits *int) (more bool, err error) {
	numbers, deliveries, err := l.nextQueued(ctx, c, *fits)
	if len(deliveries) == 0 {
		return len(numbers) > 0 && err == nil, err
	}
	outcomes, err := batch{
		ledger: l, deliveries: deliveries, consumers: []*consumer{c}, fits: fits, fromQueue: true,
		before: func(ctx context.Context, tx *sql.Tx, from, to int) error {
			inDoubt, err := l.dequeue(ctx, tx, c, numbers[from:to])
			for i, doubted := range inDoubt {
				deliveries[from+i].InDoubt = doubted
			}
			return err
		},
	}.process(ctx)
	switch {
	case errors.Is(err, errTaken):
		return true, nil
	case lockConflict(err): // of the first delivery that has no outcome
		err = postgres.Exec(ctx, l.db, `
			UPDATE ledger_queue SET attempts = attempts + 1,
				due_at = now() + make_interval(secs => 2 ^ least(attempts - 3, 3))
			WHERE consumer = $1 AND number = $2`, c.name, numbers[len(outcomes)])
	}
	return err == nil, err
}

// dequeue is the claim: of two replicas that have read the same deliveries, one
// deletes them. Whether each is in doubt is read only now, since a restore may just have been noticed.
func (l *Ledger) dequeue(
	ctx context.Context, q postgres.Querier, c *consumer, numbers []int64,
) (inDoubt []bool, err error) {
	inDoubt, err = postgres.Select[bool](ctx, q, `
		WITH taken AS (DELETE FROM ledger_queue WHERE consumer = $1 AND number = ANY ($2) RETURNING number, in_doubt)
		SELECT in_doubt FROM taken ORDER BY number`, c.name, postgres.List(numbers))
	if err == nil && len(inDoubt) < len(numbers) {
		return nil, errTaken
	}
	return inDoubt, err
}

// nextQueued leaves out what is postponed, and all that waits behind it with the same subject.
func (l *Ledger) nextQueued(
	ctx context.Context, c *consumer, most int,
) (numbers []int64, deliveries []*delivery, _ error) {
	type queued struct {
		Number, Inbox int64
		Operation     *operation.Operation
	}
	ctx = pgtx.With(ctx, pgtx.ByIndex)
	rows, err := postgres.Select[queued](ctx, l.db, `
		SELECT number, inbox, CASE WHEN operation IS NOT NULL THEN json_build_object('id', operation) END FROM (
			SELECT *, sum((SELECT length(payload) FROM ledger_inbox WHERE number = q.inbox)) OVER (ORDER BY number) AS bytes
			FROM ledger_queue q WHERE consumer = $1 AND due_at <= now() AND (
				SELECT true FROM ledger_queue
				WHERE consumer = $1 AND subject = q.subject AND attempts > 0 AND number < q.number AND due_at > now()
				LIMIT 1) IS NULL
			ORDER BY number LIMIT $2
		) next WHERE coalesce(bytes, 0) <= $3 ORDER BY number`, c.name, most, limits.BatchBytes)
	if len(rows) == 0 {
		return nil, nil, err
	}
	var inboxes []int64
	for _, r := range rows {
		inboxes = append(inboxes, r.Inbox)
	}
	kept, err := l.load(ctx, l.db, inboxes)
	if err != nil {
		return nil, nil, err
	}
	byInbox := map[int64]delivery{}
	for _, d := range kept {
		byInbox[d.inbox] = *d
	}
	var orphans []int64 // left by the restore of a backup that is older than the queue
	for _, r := range rows {
		d, found := byInbox[r.Inbox]
		if !found {
			orphans = append(orphans, r.Number)
			continue
		}
		d.Incoming = new(*d.Incoming) // the same message can be queued twice
		d.Operation = r.Operation
		numbers, deliveries = append(numbers, r.Number), append(deliveries, &d)
	}
	if len(orphans) > 0 {
		_, err := l.dequeue(ctx, l.db, c, orphans)
		return orphans, nil, err
	}
	return numbers, deliveries, nil
}
