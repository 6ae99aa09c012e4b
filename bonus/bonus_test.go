package bonus_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// The property tests are seeded and quick, unless flags say otherwise.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "20261225", "rapid.checks": "12", "rapid.steps": "20"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	Main(m)
}

const (
	topic    = events.UserRegisteredType
	commands = events.BonusGrantType
	welcome  = "welcome-bonus@1"
)

type (
	decisions = []ledger.Decision
	counts    = map[ledger.Decision]int64
)

func with(options bonus.Options) service.Definition { return options.Service() }

func start(t *testing.T, options bonus.Options) *servicetest.Service {
	t.Parallel()
	return servicetest.New(t).Start(with(options))
}

func consumers(names ...string) bonus.Options { return bonus.Options{Consumers: names} }

func event(id string, version int, data string) string {
	return servicetest.Event(events.RegistrationSource, id, topic, version, data)
}

func registered(id, user string) string { return event(id, 1, `{"user_id":"`+user+`"}`) }

func version3(id, user string) string {
	return event(id, 3, `{"member":{"id":"`+user+`"},"referral":{"code":"SUMMER"}}`)
}

func command(id, user string, amount int64) string {
	data := fmt.Sprintf(`{"user_id":%q,"amount":%d}`, user, amount)
	return servicetest.Event(events.RegistrationSource, id, commands, 1, data)
}

func balance(s *servicetest.Service, user string) int64 {
	return servicetest.Get[bonus.Account](s, "/accounts/"+user).Balance
}

// tryReplay runs a replay that may be refused.
func tryReplay(t *testing.T, s *servicetest.Service, replay ledger.Replay) (ledger.Replayed, error) {
	replay.Request = servicetest.Why
	return web.RunJob[ledger.Replayed](t.Context(), s.Client, "/admin/replay", replay, nil)
}

// tryRewind asks for a rewind that may be refused.
func tryRewind(t *testing.T, s *servicetest.Service) (ledger.Rewound, error) {
	return web.Post[ledger.Rewound](t.Context(), s.Client, "/admin/rewind", servicetest.Why)
}

func TestEveryWriterVersionAgainstEveryContract(t *testing.T) {
	const yes, no = "effect-recorded", "contract-update-required"
	t.Parallel()
	for contract, want := range map[string][]string{
		"welcome-bonus@1":  {yes, yes, no},
		"welcome-bonus@2":  {yes, yes, yes},
		"members@1":        {yes, yes, no},
		"members@2":        {yes, yes, yes},
		"welcome-notice@1": {yes, yes, no},
	} {
		t.Run(contract, func(t *testing.T) {
			options := consumers(contract)
			options.NoticeURL = newReceiver(t).URL
			s := start(t, options)
			for i, decision := range want {
				version := i + 1
				got := deliverExample(t, s, contract, topic, version)
				Equal(t, fmt.Sprint("version ", version), string(got), decision)
			}
		})
	}
}

func deliverExample(t *testing.T, s *servicetest.Service, contract, eventType string, version int) ledger.Decision {
	example := Must(os.ReadFile(fmt.Sprintf("../shared/events/examples/%s.v%d.json", eventType, version)))(t)
	s.Deliver(eventType, string(example))
	subject := Must(events.Parse(example))(t).Subject
	return s.Decisions(contract, subject)[0]
}

func TestOneBatchWithARepeatGrantsEachUserOnce(t *testing.T) {
	s := start(t, bonus.Options{})
	a, b := events.NewID(), events.NewID()
	s.Deliver(topic,
		registered("a", a),
		registered("a", a),
		registered("b", b),
		registered("b again", strings.ToUpper(b)),
	)

	Equal(t, "a", s.Decisions(welcome, a), decisions{ledger.Recorded, ledger.Suppressed})
	Equal(t, "b", s.Decisions(welcome, b), decisions{ledger.Recorded, ledger.AlreadyPresent})
	Equal(t, "a's balance", balance(s, a), 50)
	Equal(t, "b's balance", balance(s, strings.ToUpper(b)), 50)

	Equal(t, "an error was logged", strings.Contains(s.Log(), "level=ERROR"), false)
	Contains(t, s.Log(), "source=/registration id=a")
	_, metrics := s.Do("GET", "/metrics", "")
	Contains(t, metrics,
		`ledger_decisions_total{consumer="welcome-bonus@1",decision="effect-recorded"} 2`,
		"ledger_backlog 0",
		"ledger_backlog_age_seconds",
		"ledger_parked 0",
		`route="GET /accounts/:user_id",status="200"`,
	)
}

func TestIdentityIsSourceAndIDAndAConflictIsParked(t *testing.T) {
	s := start(t, bonus.Options{Sources: []string{"/registration", "/import"}, Consumers: []string{welcome}})
	a, b, c := events.NewID(), events.NewID(), events.NewID()
	s.Deliver(topic,
		event("1", 2, `{"user_id":"`+a+`","referral_code":null}`),
		servicetest.Event("/import", "1", topic, 1, `{"user_id":"`+b+`"}`),
	)
	s.Deliver(topic,
		event("1", 2, `{ "referral_code": null, "user_id": "`+a+`" }`),
		event("1", 2, `{"user_id":"`+c+`"}`),
		registered("1", a),
	)

	Equal(t, "respaced, then in another version", s.Decisions(welcome, a),
		decisions{ledger.Recorded, ledger.Suppressed, ledger.IdentityConflict})
	Equal(t, "the same id from another source", balance(s, b), 50)
	Equal(t, "the same id with other data", s.Decisions(welcome, c), decisions{ledger.IdentityConflict})
	Equal(t, "parked", len(s.Parked()), 2)
}

func TestBadMessagesAreParkedWithTheirBytesAndBlockNothing(t *testing.T) {
	s := start(t, consumers("members@2", welcome))
	first, last := events.NewID(), events.NewID()
	good := registered("x", events.NewID())
	bad := []string{
		event("1", 1, `{}`),
		event("2", 1, `{"user_id":7}`),
		event("3", 1, `null`),
		"null",
		"",
		"plain text",
		"\x00\xff\x1b[2J",
		strings.Replace(good, `"x"`, `"\u0000"`, 1),
		strings.Replace(good, `"x"`, `"\ud800"`, 1),
		strings.Replace(good, `"x"`, `"`+strings.Repeat("i", 4000)+`"`, 1),
		strings.Replace(good, `/registration`, `\u0000`, 1),
		strings.Replace(good, topic, `\u0000`, 1),
		strings.Replace(good, topic, commands, 1),
		strings.Replace(good, `"data"`, `"subject":"`+first+`x","data"`, 1),
		strings.Replace(good, `"data"`, `"subject":"\u0000","data"`, 1),
		event("4", 2, `{"user_id":"`+first+`","referral_code":"\u0000"}`),
		strings.Repeat("y", limits.MessageBytes+1),
	}
	batch := slices.Concat([]string{registered("first", first)}, bad, []string{registered("last", last)})
	s.Deliver(topic, batch...)
	Equal(t, "the good one before them", balance(s, first), 50)
	Equal(t, "the good one after them", balance(s, last), 50)

	parked := slices.DeleteFunc(s.Parked(), func(p ledger.Parked) bool { return p.Consumer != welcome })
	Equal(t, "parked", len(parked), len(bad))
	for i, item := range parked {
		kept := servicetest.Get[ledger.ParkedMessage](s, fmt.Sprint("/admin/parked/", item.Number))
		Equal(t, "the bytes", string(kept.Payload), bad[i][:min(len(bad[i]), limits.MessageBytes)])
		Equal(t, "the size", kept.Size, int64(len(bad[i])))
		Equal(t, "it has a reason", item.Reason != "", true)
	}

	for _, path := range []string{
		"/accounts/%00",
		"/admin/evidence?user=%00",
		"/admin/evidence?source=a&id=%ff",
		"/admin/parked?limit=1001",
	} {
		status, _ := s.Do("GET", path, "", "Authorization: Bearer "+s.Token)
		Equal(t, path, status, 400)
	}
}

func TestANewContractGrantsWhatWasParkedAndNobodyTwice(t *testing.T) {
	s := start(t, bonus.Options{})
	old, parked := events.NewID(), events.NewID()
	s.Deliver(topic, registered("1", old), version3("2", parked))
	Equal(t, "items", len(s.Parked()), 2)

	s.Start(with(consumers("welcome-bonus@2", "members@1")))
	Equal(t, "before a replay", len(s.Evidence("welcome-bonus@2", old)), 0)
	all := ledger.Replay{Consumer: "welcome-bonus@2", All: true}
	Equal(t, "the replay", s.Replay(all), counts{ledger.AlreadyPresent: 1, ledger.Recorded: 1})
	Equal(t, "a second replay", s.Replay(all), counts{ledger.Suppressed: 2})

	Equal(t, "the old user's balance", balance(s, old), 50)
	Equal(t, "the parked user's balance", balance(s, parked), 50)
	Equal(t, "its whole story, though it had no subject", s.Decisions(welcome, parked), decisions{ledger.UpdateRequired})
	left := s.Parked()
	Equal(t, "items that stay parked", len(left), 1)
	Equal(t, "its consumer", left[0].Consumer, "members@1")
}

func TestProjectionsAreComparedAndSwitched(t *testing.T) {
	s := start(t, bonus.Options{})
	a, b := events.NewID(), events.NewID()
	s.Deliver(topic, registered("1", a), version3("2", b))
	s.Start(with(consumers("members@1", "members@2")))
	switchTo := func(name string) (ledger.Switched, error) {
		request := ledger.Switch{Consumer: name, Request: servicetest.Why}
		return web.RunJob[ledger.Switched](t.Context(), s.Client, "/admin/projections/switch", request, nil)
	}
	member := func() string {
		_, row := s.Do("GET", "/members/"+a, "", "Authorization: Bearer "+s.Token)
		return row
	}

	_, err := switchTo("members@2")
	Refused(t, err, "has not processed 2 kept messages")

	parked := ledger.Replay{Consumer: "members@2", Parked: true}
	Equal(t, "parked items of the older version", s.Replay(parked), counts{ledger.Recorded: 1})
	oneUser := ledger.Replay{Consumer: "members@2", Selection: ledger.Selection{User: strings.ToUpper(a)}}
	Equal(t, "one user", s.Replay(oneUser), counts{ledger.Recorded: 1})

	Exec(t, s.DB, `UPDATE members_v1 SET registered_at = now()`)
	diff := servicetest.Job[ledger.Diff](s, "/admin/projections/diff", ledger.Compare{A: "members@1", B: "members@2"})
	Equal(t, "missing in members@1", diff.MissingInA, 1)
	Equal(t, "missing in members@2", diff.MissingInB, 0)
	Equal(t, "differing", diff.Differing, 1)

	Equal(t, "forward", Must(switchTo("members@2"))(t).Unreadable, 0)
	Contains(t, member(), `"referral_code":null`, `"registered_at":null`, `"result_version":2`)
	Equal(t, "active", servicetest.Get[[]ledger.ProjectionState](s, "/admin/projections")[1].Active, true)

	Equal(t, "back, with a warning", Must(switchTo("members@1"))(t).Unreadable, 1)
	Contains(t, member(), `"result_version":1`)
}

func TestWithReceiptsOffTheHandlerAloneGuardsAndReplayAndRewindAreRefused(t *testing.T) {
	s := start(t, bonus.Options{ReceiptsOff: true})
	user := events.NewID()
	s.Deliver(topic, registered("1", user), registered("1", user))
	Equal(t, "decisions", s.Decisions(welcome, user), decisions{ledger.Recorded, ledger.AlreadyPresent})
	Equal(t, "receipts", Number(t, s.DB, `SELECT count(*) FROM ledger_receipts`), 0)

	_, err := tryReplay(t, s, ledger.Replay{Consumer: welcome, All: true})
	Refused(t, err, "checks no receipts")
	_, err = tryRewind(t, s)
	Refused(t, err, "checks no receipts")

	stream := servicetest.Get[web.Page[bonus.AccountEvent]](s, "/accounts/"+user+"/events?limit=1")
	Equal(t, "the grant's cause", stream.Items[0].Cause, bonus.Cause{Source: "/registration", ID: "1"})
}

func TestOnlyTheOpenRoutesAnswerWithoutTheToken(t *testing.T) {
	start(t, bonus.Options{}).CheckRoutes("GET /accounts/:user_id")
}

// No message blocks the bus or has half an effect.
func FuzzDelivery(f *testing.F) {
	f.Add(registered("1", events.NewID()))
	f.Add(version3("2", events.NewID()))
	f.Add(string(Must(os.ReadFile("../shared/events/examples/user.registered.v2.json"))(f)))
	s := servicetest.New(f).Start(with(consumers("welcome-bonus@2", "members@2")))

	f.Fuzz(func(t *testing.T, payload string) {
		s := s.In(t)
		before := Number(t, s.DB, `SELECT count(*) FROM ledger_evidence`)
		s.Deliver(topic, payload)

		Equal(t, "new evidence", Number(t, s.DB, `SELECT count(*) FROM ledger_evidence`)-before, 2)
		failed := Number(t, s.DB, `SELECT count(*) FROM ledger_parked WHERE decision = 'handler-failed'`)
		Equal(t, "failed handlers", failed, 0)
		differentCounts := Number(t, s.DB, `
			SELECT count(DISTINCT n) FROM (
				SELECT count(*) n FROM users_who_received_bonus
				UNION ALL SELECT count(*) FROM account_events
				UNION ALL SELECT count(*) FROM balances WHERE balance = 50
				UNION ALL SELECT count(*) FROM members_v2
			) c`)
		Equal(t, "different counts among keys, grants, balances and members", differentCounts, 1)
	})
}
