package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/postgres"
)

// A delivery that a consumer cannot have at once goes into that consumer's queue, in the
// transaction that the ack follows. That is so if its batch has failed, if it must go behind
// an earlier delivery in that queue, and if only another replica runs the contract.
//
// There it is untried, and queue_worker.go takes it out in a batch. Or it
// waits for a time, after which queue_retries.go gives it a transaction of its own.

// These are SQL about a row of ledger_queue. Each has an index.
const (
	isUntried = `due_at = '-infinity'`
	isWaiting = `isfinite(due_at)`
	holdsUp   = `cause <> 'later'` // the later rows with its subject
)

// lockContracts makes a contract that is being entered wait for the transaction.
const lockContracts = `LOCK ledger_contracts IN ROW SHARE MODE;`

// route is how one contract's queue stands to a batch.
type route struct {
	Contract   string
	Effect     EffectKind
	Live       bool
	HasUntried bool
	HasUnknown bool          // a delivery whose subject the replica that queued it could not read
	Behind     pq.Int64Array // the indexes of the deliveries whose subject is in the queue
	Tombstones bool          // the same in every route
}

type routes []route

func (all routes) anyForgotten() bool { return all[0].Tombstones }

// route finds the contracts of a batch from the broker. Any other batch is for its own consumer alone.
// To spare two round trips, it also prepares for the handlers, and says whether any subject has been forgotten.
func (t *try) route(ctx context.Context, tx *sql.Tx) (routes, error) {
	lockWait := t.lockWait.Milliseconds()
	if t.origin == fromFailure || t.ledger.explored {
		lockWait = 0 // no limit
	}
	return postgres.Select[route](ctx, tx, `
		WITH settings AS MATERIALIZED (`+forHandlers+`)
		SELECT coalesce(name, ''), coalesce(effect, ''), `+isLive+`,
		       (SELECT true FROM ledger_queue WHERE consumer = name AND `+isUntried+` ORDER BY number LIMIT 1) IS NOT NULL,
		       (SELECT true FROM ledger_queue
		        WHERE subject IS NULL AND consumer = name AND `+holdsUp+` LIMIT 1) IS NOT NULL,
		       ARRAY(SELECT n - 1 FROM unnest($4::text[]) WITH ORDINALITY AS d (about, n)
		             WHERE (SELECT true FROM ledger_queue WHERE consumer = name LIMIT 1) AND (
		                 SELECT true FROM ledger_queue
		                 WHERE subject = about AND consumer = name AND `+holdsUp+` ORDER BY due_at LIMIT 1)),
		       EXISTS (SELECT FROM ledger_forgotten)
		FROM settings LEFT JOIN ledger_contracts c ON $2 AND topic = $3 AND retired_at IS NULL`,
		fmt.Sprint(lockWait), t.origin == fromBroker || t.origin == fromFailure, t.deliveries[0].topic,
		postgres.Array(t.deliveries, func(d *delivery) string { return d.about }))
}

// holdBack takes out the outcomes of the deliveries that must go into their consumer's queue.
func (t *try) holdBack(all routes, outcomes []*outcome) (now []*outcome, held map[*consumer][]*delivery) {
	mustWait := map[*consumer]func(*delivery) bool{}
	for _, c := range t.consumers {
		mustWait[c] = t.mustWait(c, all)
	}
	held = map[*consumer][]*delivery{}
	for _, o := range outcomes {
		if o.decision == "" && mustWait[o.consumer](o.delivery) {
			held[o.consumer] = append(held[o.consumer], o.delivery)
		} else {
			now = append(now, o)
		}
	}
	return now, held
}

// mustWait tells the deliveries that a consumer of this replica cannot have now.
// Subjects may compete unless the contract is Concurrent, so then none may pass an untried one.
func (t *try) mustWait(c *consumer, all routes) func(*delivery) bool {
	var own route
	if i := slices.IndexFunc(all, func(r route) bool { return r.Contract == c.name }); i >= 0 && !t.noQueue {
		own = all[i]
	}
	everyOne := t.origin == fromFailure || own.HasUnknown || own.HasUntried && !c.concurrent
	behind := map[*delivery]bool{}
	for _, i := range own.Behind {
		behind[t.deliveries[i]] = true
	}
	return func(d *delivery) bool { return everyOne || behind[d] }
}

// enqueue adds to the queues of this replica's consumers, and to those of the contracts that do not run here.
func (t *try) enqueue(ctx context.Context, tx *sql.Tx, all routes, held map[*consumer][]*delivery) error {
	for _, c := range t.consumers {
		if err := t.addToOwnQueue(ctx, tx, c, held[c]); err != nil {
			return err
		}
	}
	for _, r := range all {
		if r.Contract == "" || t.ledger.runs(r.Contract) {
			continue
		}
		if _, err := addToQueue(ctx, tx, r.Contract, t.owedTo(r)); err != nil {
			return err
		}
	}
	return nil
}

// owedTo is what a contract gets that does not run here. A stopped one does not get what
// another of its versions accepts, or a rollback to it would act a second time.
// Each version of a projection has its own table, and needs everything.
func (t *try) owedTo(r route) []*delivery {
	owed := slices.DeleteFunc(slices.Clone(t.deliveries), func(d *delivery) bool { return d.forgotten })
	if r.Live || r.Effect == ProjectionEffect {
		return owed
	}
	for _, c := range t.ledger.enabled() {
		if c.family() == familyOf(r.Contract) {
			owed = slices.DeleteFunc(owed, func(d *delivery) bool { return c.check(d).decision == "" })
		}
	}
	return owed
}

// addToOwnQueue also postpones the delivery that its batch has failed on.
func (t *try) addToOwnQueue(ctx context.Context, tx *sql.Tx, c *consumer, owed []*delivery) error {
	numbers, err := addToQueue(ctx, tx, c.name, owed)
	if err != nil || len(numbers) == 0 {
		return err
	}
	t.queued = append(t.queued, c)
	for i, d := range owed {
		if d.records[c] != nil {
			return t.ledger.postpone(ctx, tx, c, d, numbers[i])
		}
	}
	return nil
}

// addToQueue returns the deliveries' numbers there. One whose subject waits for a time waits as long.
func addToQueue(ctx context.Context, tx *sql.Tx, contract string, owed []*delivery) ([]int64, error) {
	if len(owed) == 0 {
		return nil, nil
	}
	numbers, err := postgres.Select[int64](ctx, tx, `
		INSERT INTO ledger_queue (consumer, inbox, subject, operation, in_doubt, due_at)
		SELECT $1, inbox, nullif(about, ''), nullif(operation, '')::uuid, in_doubt, coalesce((
			SELECT due_at FROM ledger_queue WHERE subject = about AND consumer = $1 AND `+holdsUp+`
			ORDER BY due_at DESC LIMIT 1), '-infinity')
		FROM unnest($2::bigint[], $3::text[], $4::text[], $5::boolean[]) AS d (inbox, about, operation, in_doubt)
		RETURNING number`,
		contract,
		postgres.Array(owed, func(d *delivery) int64 { return d.inbox }),
		postgres.Array(owed, func(d *delivery) string { return d.about }),
		postgres.Array(owed, (*delivery).operationID),
		postgres.Array(owed, func(d *delivery) bool { return d.InDoubt }))
	if err != nil {
		return nil, fmt.Errorf("queue for %s: %w", contract, err)
	}
	return numbers, nil
}

// wakeWorkers follows a commit.
func (t *try) wakeWorkers(outcomes []*outcome) {
	for _, c := range t.queued {
		wait.Wake(c.hasQueue)
		wait.Wake(t.ledger.hasRetries)
	}
	for _, c := range t.consumers {
		decided := slices.ContainsFunc(outcomes, func(o *outcome) bool { return o.consumer == c })
		if decided && !t.deliveries[0].replayed {
			c.health.noteProgress()
		}
	}
}
