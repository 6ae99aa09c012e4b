//go:build faults && unix

package faults

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// The commands are those of docs/operations.md.

func (w *world) dump(database string) []byte {
	return Must(exec.Command(Server(w.t).Program("pg_dump"), "--format=custom", w.DatabaseURL(database)).Output())(w.t)
}

func (w *world) restore(database string, dump []byte) {
	restore := exec.Command(Server(w.t).Program("pg_restore"),
		"--clean", "--if-exists", "--single-transaction", "--no-owner", "--dbname", w.DatabaseURL(database))
	restore.Stdin = bytes.NewReader(dump)
	if output, err := restore.CombinedOutput(); err != nil {
		w.t.Fatalf("%v: %s", err, output)
	}
}

func TestAllThreeDatabasesMoveToANewClusterWithMessagesPending(t *testing.T) {
	old := start(t)
	old.register(200) // so that transaction ids are far above a new cluster's
	old.settled()
	old.Stop(bonus)
	old.register(5) // on the bus
	Eventually(t, "they are sent", func() bool { return Must(old.Unsent(t.Context()))(t) == 0 })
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
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, false)
}

func TestTheBusAloneIsRestored(t *testing.T) {
	w := start(t)
	w.register(3)
	backup := w.dump(stack.BusDatabase)
	w.register(3)
	w.settled()
	w.Stop(bonus)
	w.register(3) // these are lost with the bus
	Eventually(t, "they are sent", func() bool { return Must(w.Unsent(t.Context()))(t) == 0 })
	w.Stop(registration)

	w.restore(stack.BusDatabase, backup)
	w.start(registration, bonus)
	w.awaitLog(bonus, "have the senders resend all")
	Check(t, w.Settle(t.Context()))
	Equal(t, "accounts before the resend", w.number(bonus, `SELECT count(*) FROM balances`), 6)
	Check(t, w.Resend(t.Context(), ""))
	w.register(3)
	w.settled()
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
	w.awaitLog(bonus, "run bonus rewind")
	w.register(1) // newer messages do not hide it
	Check(t, w.Settle(t.Context()))
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, true)

	Must(web.Post[struct{}](t.Context(), w.Client(bonus), "/admin/rewind", stack.Because("restored")))(t)
	w.granted()
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, false)
	Equal(t, "notices, one for each user", notices.Load(), 7)
	parked := Must(w.Parked(t.Context()))(t)
	Equal(t, "notices in doubt", len(parked), 4)
	for _, item := range parked {
		Equal(t, "decision", item.Decision, ledger.ManualDecision)
	}
}
