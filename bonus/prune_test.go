package bonus_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

const (
	keptMessages  = "messages and their evidence"
	storedAnswers = "stored answers"
	onTheBus      = "bus, " + topic
)

var everything = retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: servicetest.Why}

func prune(s *servicetest.Service, p retention.Prune) map[string]retention.Part {
	parts := map[string]retention.Part{}
	for _, part := range servicetest.Job[retention.Pruned](s, "/admin/prune", p).Parts {
		parts[part.What] = part
	}
	return parts
}

func TestAfterAPruneEveryGuardStillHolds(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	status, _ := spend(s, user, "order-1", "10")
	Equal(t, "the first spend", status, 200)
	servicetest.Settle(s)

	recent := everything
	recent.OlderThan = retention.Age(time.Hour)
	for what, part := range prune(s, recent) {
		Equal(t, "older than an hour", part, retention.Part{What: what})
	}

	dry := everything
	dry.DryRun = true
	foretold := prune(s, dry)
	parts := prune(s, everything)
	Equal(t, "the dry run", foretold, parts)
	for _, what := range []string{keptMessages, storedAnswers, onTheBus} {
		Equal(t, "removed of "+what, parts[what].Removed, 1)
	}

	for _, table := range []string{"ledger_inbox", "ledger_evidence", "outbox"} {
		Equal(t, "rows left in "+table, Number(t, s.DB, `SELECT count(*) FROM `+table), 0)
	}
	topics := Must(postgres.Select[string](t.Context(), s.BusDB(), `SELECT topic FROM bus_messages`))(t)
	Equal(t, "left on the bus, since nobody reads it yet", topics, []string{events.BonusSpentType})
	recorded := Number(t, s.DB, `SELECT count(*) FROM ledger_operations WHERE kind = 'prune'`)
	Equal(t, "recorded, but for the dry run", recorded, 2)

	replayed := Must(tryReplay(t, s, ledger.Replay{Consumer: welcome, All: true}))(t)
	Contains(t, strings.Join(replayed.Gone, "\n"), "prune has removed 1 message of "+topic)
	rewound := Must(tryRewind(t, s))(t)
	Equal(t, "a rewind", rewound.Gone, []string{"the bus has pruned the first 1 message of " + topic})

	s.Deliver(topic,
		registered("1", user),
		event("1", 1, `{ "user_id": "`+user+`" }`),
		registered("a new id", user),
		event("1", 2, `{"user_id":"`+user+`"}`),
	)
	Equal(t, "repeats", s.Decisions(welcome, user),
		decisions{ledger.Suppressed, ledger.Suppressed, ledger.AlreadyPresent, ledger.IdentityConflict})

	status, answer := spend(s, user, "order-1", "10")
	Equal(t, answer, status, 410)
	Equal(t, "the balance", balance(s, user), 40)

	now := servicetest.Get[ledger.Status](s, "/admin/status")
	Equal(t, "a gap, or a hole", now.Gap || now.Missing > 0, false)

	for _, table := range []string{"ledger_inbox", "ledger_evidence"} {
		_, err := s.DB.ExecContext(t.Context(), `DELETE FROM `+table)
		Refused(t, err, "append-only")
	}
}

func TestPruneKeepsWhatIsParkedQueuedOwedOrUnread(t *testing.T) {
	r := newReceiver(t, slices.Repeat([]int{http.StatusServiceUnavailable}, 1000)...)
	owed, parked, queued := events.NewID(), events.NewID(), events.NewID()
	s := start(t, bonus.Options{Consumers: []string{welcome, notice}, NoticeURL: r.URL, NoticeIdempotent: true})
	s.Deliver(topic, registered("owed", owed), version3("parked", parked))
	Equal(t, "owed and parked", prune(s, everything)[keptMessages].Kept, 2)

	s.Start(with(consumers(welcome)))
	Exec(t, s.BusDB(), `INSERT INTO bus_offsets (topic, consumer_group, acked) VALUES ('`+topic+`', 'slow', 2)`)
	s.Deliver(topic, registered("queued for the notice", queued))
	parts := prune(s, everything)
	Equal(t, "removed", parts[keptMessages].Removed, 0)
	Equal(t, "owed, parked and queued", parts[keptMessages].Kept, 3)
	Equal(t, "unread", parts[onTheBus], retention.Part{What: onTheBus, Kept: 1, Why: "not yet read by the group slow"})

	r = newReceiver(t)
	all := []string{"welcome-bonus@2", welcome, notice}
	s.Start(with(bonus.Options{Consumers: all, NoticeURL: r.URL, NoticeIdempotent: true}))
	Eventually(t, "both notices are sent", func() bool { return len(r.calls()) == 2 })
	s.Replay(ledger.Replay{Consumer: "welcome-bonus@2", All: true})
	Equal(t, "the parked user", balance(s, parked), 50)
}

func TestAServiceThatComesAfterAPruneSaysWhatItNeverRead(t *testing.T) {
	first := start(t, bonus.Options{})
	first.Deliver(topic, registered("1", events.NewID()), registered("2", events.NewID()))
	prune(first, everything)
	first.Stop()
	Exec(t, first.DB, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	Exec(t, first.BusDB(), `DELETE FROM bus_offsets`)

	s := first.Start(with(bonus.Options{}))
	user := events.NewID()
	s.Deliver(topic, registered("3", user))
	status := servicetest.Get[ledger.Overview](s, "/admin/status")
	Equal(t, "gone", status.Gone,
		[]string{"the bus had pruned the first 2 messages of " + topic + " before this service first read it"})
	Equal(t, "a gap, or a hole", status.Gap || status.Missing > 0, false)
	Contains(t, s.Log(), "the bus has pruned the start of this topic")
}

func TestAProjectionThatLacksPrunedRowsIsNotSwitchedTo(t *testing.T) {
	s := start(t, bonus.Options{})
	s.Deliver(topic, registered("1", events.NewID()))
	prune(s, everything)
	s.Start(with(consumers(welcome, "members@1", "members@2")))
	s.Replay(ledger.Replay{Consumer: "members@2", All: true})

	request := ledger.Switch{Consumer: "members@2", Request: servicetest.Why}
	_, err := web.Post[struct{}](t.Context(), s.Client, "/admin/projections/switch", request)
	Refused(t, err, "members@2 lacks 1 row")
}
