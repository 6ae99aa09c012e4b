//go:build faults && unix

package faults

import (
	"testing"
	"time"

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
		Equal(w.t, "members", w.number(bonus, `SELECT count(*) FROM members_v1`), int64(len(w.accepted)))
	})
}

func TestARestoreFromBeforeAPruneKeepsItsGapUntilTheSenderHasResent(t *testing.T) {
	onBothBuses(t, func(w *world) {
		ctx := w.t.Context()
		rewind := func(r ledger.Rewind) error {
			r.Request = stack.Because("restored")
			_, err := web.Post[struct{}](ctx, w.Client(bonus), "/admin/rewind", r)
			return err
		}
		w.register(2)
		w.settled()
		backup := w.dump(bonus)
		w.register(3)
		w.settled()
		w.prune(bonus, map[string]int64{})
		w.register(1)
		w.settled()

		w.Stop(bonus)
		w.restore(bonus, backup)
		w.start(bonus)
		w.awaitLog(bonus, "run bonus rewind")
		Refused(w.t, rewind(ledger.Rewind{}), "the bus has pruned 3 messages")
		Check(w.t, w.Settle(ctx))
		Equal(w.t, "a gap", Must(w.Status(ctx))(w.t).Gap, true)

		Check(w.t, w.Resend(ctx, ""))
		Check(w.t, w.Settle(ctx))
		Check(w.t, rewind(ledger.Rewind{WithoutPruned: true}))
		w.settled()
		Equal(w.t, "a gap", Must(w.Status(ctx))(w.t).Gap, false)
	})
}
