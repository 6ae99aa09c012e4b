package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

const expired, day = "order.expired", 24 * time.Hour

// expiring sets a timer for each order. The timer's contract checks no receipts, so a second firing would show.
func expiring() service.Definition {
	sets := shipping("sets@1")
	sets.Effect = ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		timer := outbox.Message{Source: "/shop", Type: expired, Version: 1, Data: m.Data, At: clock.Now(ctx).Add(30 * day)}
		return true, outbox.Publish(ctx, tx, m, "expiry", timer)
	})
	expires := shipping("expires@1")
	expires.Type = expired
	expires.Unguarded = true
	expires.Effect = ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		return true, outbox.Publish(ctx, tx, m, "", outbox.Message{Source: "/shop", Type: shipped, Version: 1, Data: m.Data})
	})
	return service.Definition{Name: "shop", Contracts: []ledger.Consumer{sets, expires}}
}

func TestATimerSurvivesRestartsAndFiresOnceAmongReplicas(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(expiring())
	began := s.Now()
	var orders []string
	for i := range 1200 { // more than a batch
		orders = append(orders, orderOf(fmt.Sprint(i), ""))
	}
	s.Deliver(placed, orders...)
	s.Start(expiring())
	s.Replica().Start(expiring())
	s.Replica().Start(expiring())

	s.Advance(29 * day)
	Equal(t, "fired early", len(s.Sent(expired)), 0)
	next := servicetest.Get[outbox.Status](s, "/admin/outbox").NextTimer
	Equal(t, "the next timer", next.Sub(began).Truncate(time.Hour), 30*day)
	_, metrics := s.Do("GET", "/metrics", "")
	Contains(t, metrics, "outbox_timers 1200")

	s.Advance(2 * day)
	fired, followed := s.Sent(expired), s.Sent(shipped)
	Equal(t, "fired, handled", []int{len(fired), len(followed)}, []int{1200, 1200})
	Equal(t, "a timer's time", fired[0].Time.Sub(began).Truncate(time.Hour), 30*day)
	Equal(t, "another message's time", followed[0].Time.Sub(began).Truncate(time.Hour), 31*day)
}

func TestATimerGoesWithItsTransactionAndWithItsForgottenSubject(t *testing.T) {
	t.Parallel()
	db := Open(t, URL(t))
	Check(t, outbox.Migrate(t.Context(), db))
	set := func(id string, then error) error {
		timer := outbox.Message{Source: "/shop", Type: expired, Version: 1, Data: order{ID: id}, At: time.Now().Add(day)}
		return postgres.InTx(t.Context(), db, func(tx *sql.Tx) error {
			Check(t, outbox.Send(t.Context(), tx, timer))
			return then
		})
	}
	Check(t, set("kept", nil))
	Check(t, set("forgotten", nil))
	Refused(t, set("rolled back", sql.ErrTxDone), "rolled back")
	Check(t, set("owed", nil))
	Exec(t, db, `UPDATE outbox_timers SET topic = 'order.refunded' WHERE subject = 'owed'`)
	Equal(t, "erased", forget(t, db, "forgotten"), 1)
	Equal(t, "erased of a kept topic", forget(t, db, "owed"), 0)
	Equal(t, "timers", Must(postgres.Select[string](t.Context(), db, `SELECT subject FROM outbox_timers ORDER BY 1`))(t),
		[]string{"kept", "owed"})
}
