//go:build unix

package faults

import (
	"strings"
	"testing"
	"time"

	users "example.com/bonuslab/registration"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/natsserver"
	"example.com/bonuslab/workshop/stack"
)

func onBothBuses(t *testing.T, test func(*world)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) { test(start(t)) })
	t.Run("nats", func(t *testing.T) {
		t.Parallel()
		url, stop, err := natsserver.Start()
		Check(t, err)
		t.Cleanup(stop)
		w := prepare(t, Server(t), stack.Config{BusURL: url})
		w.start(registration, bonus)
		test(w)
	})
}

// prune removes all that may go, and counts it.
func (w *world) prune(name string, removed map[string]int64) {
	all := retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: stack.Because("full")}
	pruned := Must(web.RunJob[retention.Pruned](w.t.Context(), w.Client(name), "/admin/prune", all, nil))(w.t)
	for _, part := range pruned.Parts {
		removed[part.What] += part.Removed
	}
}

func TestPruningUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	onBothBuses(t, func(w *world) {
		removed := map[string]int64{}
		w.underLoad(func() {
			for round := range 12 {
				w.awaitMore(10)
				Check(w.t, w.Resend(w.t.Context(), ""))
				w.prune(bonus, removed)
				w.prune(registration, removed)
				if round == 6 {
					w.Kill(bonus)
					w.awaitMore(10)
					w.prune(registration, removed)
					w.start(bonus)
				}
			}
		})
		w.settled()
		for what, count := range removed {
			Equal(w.t, what+": some were removed", count > 0, true)
		}
		status := Must(w.Status(w.t.Context()))(w.t)
		Equal(w.t, "a gap, or a hole", status.Gap || status.Missing > 0, false)
		Equal(w.t, "false alarms",
			w.number(bonus, `SELECT count(*) FROM ledger_operations WHERE kind IN ('recover', 'republish')`), 0)
		Equal(w.t, "members", w.number(bonus, `SELECT count(*) FROM members_v1`), int64(len(w.accepted)))
	})
}

func TestAfterARestoreFromBeforeAPruneBonusStaysClosedAndAnnouncePaysEveryone(t *testing.T) {
	onBothBuses(t, func(w *world) {
		ctx := w.t.Context()
		w.register(2)
		w.settled()
		backup := w.dump(bonus)
		w.register(3)
		w.settled()
		w.prune(bonus, map[string]int64{})
		w.prune(registration, map[string]int64{})
		w.register(1)
		w.settled()

		w.Stop(bonus)
		w.restore(bonus, backup)
		w.start(bonus)
		Check(w.t, w.Settle(ctx))
		overview := Must(web.Get[ledger.Overview](ctx, w.Client(bonus), "/admin/status"))(w.t)
		Contains(w.t, strings.Join(overview.Losses, "\n"), "the bus has pruned 3 messages", "announce --all")
		Refused(w.t, w.spend("too early", 1), "cannot catch up")

		announce := users.Announce{All: true, Request: stack.Because("restored")}
		Must(web.RunJob[users.Announced](ctx, w.Client(registration), "/admin/announce", announce, nil))(w.t)
		w.settled()
		w.awaitReady(bonus, false)
		rewind := ledger.Rewind{WithoutPruned: true, Request: stack.Because("announced")}
		Must(web.Post[struct{}](ctx, w.Client(bonus), "/admin/rewind", rewind))(w.t)
		w.awaitReady(bonus, true)
	})
}
