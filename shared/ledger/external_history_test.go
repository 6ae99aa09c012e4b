package ledger_test

import (
	"context"
	"testing"
	"time"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

var notifying = contract("notifying@1", placed, ledger.External(ledger.Receiver[order]{
	Timeout:    time.Minute,
	Idempotent: true,
	Call:       func(context.Context, ledger.Message[order], string) error { return nil },
}))

// notified are the orders for which a call is owed or was made.
func (s shop) notified() string {
	return Must(postgres.One[string](s.Context(), s.db, `
		SELECT coalesce(string_agg(split_part(business_key, ' ', 2), ' ' ORDER BY business_key), '')
		FROM ledger_intents`))(s)
}

func TestHistoryCausesNoCallThroughTheQueue(t *testing.T) {
	other := open(t, running(shipping))
	other.receive(event("1", "old"))
	notifier := other.restart(running(notifying))

	other.receive(event("1", "old"), event("2", "lost"), event("2", "lost"))
	notifier.run()
	notifier.settle()

	Equal(t, "calls", notifier.notified(), "lost")
}

func TestPrunedHistoryCausesNoCall(t *testing.T) {
	s := open(t, running(shipping))
	s.receive(event("1", "old"))
	everything := retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: servicetest.Why}
	Must(web.RunJob[retention.Pruned](t.Context(), s.admin, "/admin/prune", everything, nil))(t)
	Equal(t, "messages kept", Number(t, s.db, `SELECT count(*) FROM ledger_inbox`), 0)
	s = s.restart(running(shipping, notifying))

	s.receive(event("1", "old"), event("2", "lost"))
	Equal(t, "calls", s.notified(), "lost")

	Must(s.replay(ledger.Replay{Consumer: notifying.Name, All: true}))(t)
	Equal(t, "calls after a replay", s.notified(), "lost old")
}

func TestWhatARetiredContractMissedCausesNoCall(t *testing.T) {
	misconfigured := notifying
	misconfigured.Sources = []string{"/elsewhere"}
	s := open(t, running(shipping, misconfigured))
	s.receive(event("1", "parked"))
	s = s.restart(running(shipping))
	s.receive(event("2", "dropped"))
	Exec(t, s.db, `DELETE FROM ledger_replicas`) // as when their leases have run out
	retire := ledger.Retire{Consumer: notifying.Name, Drop: true, Request: servicetest.Why}
	Must(web.Post[ledger.Retired](t.Context(), s.admin, "/admin/retire", retire))(t)
	s.receive(event("3", "missed"))

	s.restart(running(shipping, misconfigured)).receive(event("3", "missed"))
	s = s.restart(running(shipping, notifying))
	s.receive(event("1", "parked"), event("2", "dropped"), event("3", "missed"), event("4", "lost"))

	Equal(t, "calls", s.notified(), "lost parked")
}

func TestAnUpgradeFindsTheHistoryOfAnEnabledContract(t *testing.T) {
	s := open(t, running(shipping))
	s.receive(event("1", "resent"), event("2", "old"))
	s.restart(running(notifying))
	s.receive(event("1", "resent"), event("3", "queued"))
	Exec(t, s.db, `
		DROP FUNCTION ledger_extend_history CASCADE;
		ALTER TABLE ledger_contracts DROP history_until;
		DELETE FROM ledger_migrations WHERE version_id >= 10`)

	s = s.restart(running(shipping, notifying))
	s.run()
	s.receive(event("2", "old"), event("4", "lost"))
	s.settle()

	Equal(t, "calls", s.notified(), "lost queued")
}

func TestADryRunOfHistoryCountsOneCallForAKey(t *testing.T) {
	s := open(t, running(shipping))
	s.receive(event("1", "old"), event("2", "old"))
	s = s.restart(running(shipping, notifying))

	oneInABatch := ledger.Replay{Consumer: notifying.Name, All: true, DryRun: true, Rate: 19}
	Equal(t, "decisions", Must(s.replay(oneInABatch))(t), counts{ledger.Recorded: 1, ledger.AlreadyPresent: 1})
}
