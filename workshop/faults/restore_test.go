//go:build unix

package faults

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// The commands are those of docs/runbook.md.

func (w *world) dump(database string) []byte {
	return Must(exec.Command(Server(w.t).Program("pg_dump"), "--format=custom", w.DatabaseURL(database)).Output())(w.t)
}

func (w *world) restore(database string, dump []byte) {
	Eventually(w.t, "the dump is restored", func() bool { // under a running service, it may lose a deadlock
		restore := exec.Command(Server(w.t).Program("pg_restore"),
			"--clean", "--if-exists", "--single-transaction", "--no-owner", "--dbname", w.DatabaseURL(database))
		restore.Stdin = bytes.NewReader(dump)
		output, err := restore.CombinedOutput()
		if err != nil && !bytes.Contains(output, []byte("deadlock")) {
			w.t.Fatalf("%v: %s", err, output)
		}
		return err == nil
	})
}

func TestAllThreeDatabasesMoveToANewClusterWithMessagesPending(t *testing.T) {
	old := start(t)
	old.register(200) // so that transaction ids are far above a new cluster's
	old.settled()
	old.Stop(bonus)
	old.register(5) // on the bus
	old.awaitSent()
	old.behindProxy(registration, theBus).Cut()
	old.register(5) // in the outbox
	old.Stop(registration)

	w := prepare(t, ownServer(t), stack.Config{})
	for _, database := range []string{bonus, stack.BusDatabase, registration} {
		w.restore(database, old.dump(database))
	}
	w.accepted = old.accepted
	w.start(registration, bonus)
	w.register(5)
	w.settled()
	Equal(t, "catch-ups", w.number(bonus, `SELECT count(*) FROM ledger_operations`), 0)
	Equal(t, "republishes", w.number(registration, `SELECT count(*) FROM outbox_operations`), 0)
}

func (w *world) awaitSent() {
	Eventually(w.t, "the outbox is sent", func() bool { return Must(w.Unsent(w.t.Context()))(w.t) == 0 })
}

// awaitGrants is for a loss that the outbox has yet to notice, and that Settle would not wait for.
func (w *world) awaitGrants() {
	Eventually(w.t, "every user has an account", func() bool {
		return w.number(bonus, `SELECT count(*) FROM balances`) == int64(len(w.accepted))
	})
	w.settled()
}

func (w *world) spend(key string, amount int64) error {
	_, err := w.Spend(w.t.Context(), bonus, w.accepted[0], key, amount)
	return err
}

func (w *world) awaitSpendsOnBus(count int64) {
	Eventually(w.t, "the spends are on the bus", func() bool {
		return Must(w.Bus.Head(w.t.Context(), events.BonusSpentType))(w.t) >= count
	})
}

func TestTheBusIsRestoredWhileBonusIsBehind(t *testing.T) {
	w := start(t)
	w.register(3)
	backup := w.dump(stack.BusDatabase)
	w.register(3)
	w.settled()
	w.Stop(bonus)
	w.register(1)
	w.awaitSent()

	w.restore(stack.BusDatabase, backup)
	w.start(bonus)
	w.awaitGrants()
	Equal(t, "catch-ups", w.number(bonus, `SELECT count(*) FROM ledger_operations WHERE kind = 'recover'`), 0)
}

func TestBonusIsRestoredUnderItsProcessesAndTheSameBonusesAreNotSpentTwice(t *testing.T) {
	onBothBuses(t, func(w *world) {
		w.start("bonus-2")
		w.register(1)
		w.settled()
		backup := w.dump(bonus)
		Check(w.t, w.spend("first", 50))
		w.awaitSpendsOnBus(1)

		w.restore(bonus, backup)
		var answer error
		Eventually(w.t, "bonus is open", func() bool {
			answer = w.spend("second", 50)
			return !web.HasStatus(answer, http.StatusServiceUnavailable)
		})
		Refused(w.t, answer, "the balance is 0")
		Refused(w.t, w.spend("first", 50), "has taken effect")
		Equal(w.t, "the spend's version", w.number(bonus, `SELECT version FROM account_events WHERE type = 'spent'`), 2)
		w.awaitReady(bonus, true)
	})
}

func TestTheBonusDatabaseAloneIsRestored(t *testing.T) {
	var notices atomic.Int64
	var busy atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if busy.Load() {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			notices.Add(1)
		}
	}))
	t.Cleanup(receiver.Close)
	w := start(t)
	Check(t, w.Start(t.Context(), bonus, func(s *process.Spec) { s.NoticeURL = receiver.URL }))
	w.register(2)
	w.settled()
	busy.Store(true)
	w.register(1) // its notice is pending in the backup
	Eventually(t, "it is pending", func() bool {
		return w.number(bonus, `SELECT count(*) FROM ledger_intents WHERE attempts > 0 AND state = 'pending'`) == 1
	})
	w.Stop(bonus)
	backup := w.dump(bonus)
	busy.Store(false)
	w.start(bonus)
	w.register(3)
	w.settled()

	w.Stop(bonus)
	w.restore(bonus, backup)
	w.start(bonus)
	w.register(1)
	w.granted()
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, false)
	Equal(t, "notices, one for each user", notices.Load(), 7)
	parked := Must(w.Parked(t.Context()))(t)
	Equal(t, "notices in doubt", len(parked), 4)
	for _, item := range parked {
		Equal(t, "decision", item.Decision, ledger.ManualDecision)
	}
}
