package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/postgres"
)

// A delivery that a consumer cannot have at once goes into that consumer's queue,
// in the transaction that the ack follows. That is so if only another replica runs
// the contract, if its handler is slow or waits for a lock, and while earlier
// deliveries are in its queue. queue_worker.go takes them out again.

// waiter is a contract whose deliveries go into its queue.
type waiter struct {
	Name           string
	Effect         EffectKind
	Live, HasQueue bool
	Tombstones     bool // the same in every row
}

// lockContracts makes a contract that is being entered wait for the transaction.
const lockContracts = `LOCK ledger_contracts IN ROW SHARE MODE;`

// route says which contracts get the batch now, and which through their queue.
// A batch from the queue or from a replay is for its own consumer alone.
// To spare a round trip, it also says whether any subject has been forgotten.
func (b batch) route(ctx context.Context, tx *sql.Tx) (now []*consumer, later []waiter, tombstones bool, err error) {
	all, err := postgres.Select[waiter](ctx, tx, `
		WITH settings AS MATERIALIZED (`+forHandlers+`)
		SELECT coalesce(name, ''), coalesce(effect, ''), `+isLive+`,
		       (SELECT true FROM ledger_queue WHERE consumer = c.name LIMIT 1) IS NOT NULL,
		       EXISTS (SELECT FROM ledger_forgotten)
		FROM settings LEFT JOIN ledger_contracts c ON $2 AND topic = $3 AND retired_at IS NULL`,
		fmt.Sprint(b.lockWait(ctx).Milliseconds()), b.fromBroker, b.deliveries[0].topic)
	tombstones = len(all) > 0 && all[0].Tombstones
	all = slices.DeleteFunc(all, func(w waiter) bool { return w.Name == "" })
	for _, c := range b.consumers {
		behind := slices.ContainsFunc(all, func(w waiter) bool { return w.Name == c.name && w.HasQueue })
		all = slices.DeleteFunc(all, func(w waiter) bool { return w.Name == c.name })
		if b.queueAll || b.mayQueue && behind {
			all = append(all, waiter{Name: c.name, Live: true})
		} else {
			now = append(now, c)
		}
	}
	return now, all, tombstones, err
}

// enqueue adds the batch to a contract's queue. A stopped contract does not get
// what another of its versions has accepted, or a rollback to it would act a
// second time. Each version of a projection has its own table, and needs everything.
func (b batch) enqueue(ctx context.Context, tx *sql.Tx, w waiter, accepted map[*consumer][]*outcome) error {
	taken := map[*delivery]bool{}
	for c, outcomes := range accepted {
		if !w.Live && w.Effect != ProjectionEffect && c.family() == familyOf(w.Name) {
			for _, o := range outcomes {
				taken[o.delivery] = true
			}
		}
	}
	owed := slices.DeleteFunc(slices.Clone(b.deliveries), func(d *delivery) bool { return taken[d] || d.forgotten })
	if len(owed) == 0 {
		return nil
	}
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_queue (consumer, inbox, subject, operation, in_doubt)
		SELECT $1, inbox, nullif(subject, ''), nullif(operation, '')::uuid, in_doubt
		FROM unnest($2::bigint[], $3::text[], $4::text[], $5::boolean[]) AS d (inbox, subject, operation, in_doubt)`,
		w.Name, postgres.Array(owed, func(d *delivery) int64 { return d.inbox }),
		postgres.Array(owed, func(d *delivery) string { return d.about }),
		postgres.Array(owed, (*delivery).operationID),
		postgres.Array(owed, func(d *delivery) bool { return d.InDoubt }))
}

// wakeQueued wakes the consumers that have no outcome for a committed batch, and so have it in their queue.
func (b batch) wakeQueued(outcomes []*outcome) {
	for _, c := range b.consumers {
		if !slices.ContainsFunc(outcomes, func(o *outcome) bool { return o.consumer == c }) {
			wait.Wake(c.hasQueue)
		} else if !b.deliveries[0].replayed {
			c.health.noteProgress()
		}
	}
}
