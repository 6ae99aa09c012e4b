package registration_test

import (
	"strings"
	"testing"
	"time"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func TestPruneKeepsWhatIsUnsentOrUnreadAndAnOldKeyRegistersNobody(t *testing.T) {
	s := start(t)
	s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: ada")
	awaitSent(t, s)

	busDown := Must(s.BusDB().BeginTx(t.Context(), nil))(t)
	Must(busDown.ExecContext(t.Context(), `SELECT FROM bus_topics FOR UPDATE`))(t)
	s.Do("POST", "/users", `{"email":"bob@example.com"}`)

	all := retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: servicetest.Why}
	var counts [][2]int64
	var why string
	for _, part := range servicetest.Job[retention.Pruned](s, "/admin/prune", all).Parts {
		counts = append(counts, [2]int64{part.Removed, part.Kept})
		why += part.Why + "\n"
	}
	Equal(t, "removed and kept: outbox, bus, answers", counts, [][2]int64{{1, 1}, {0, 1}, {1, 0}})
	Contains(t, why, "not sent yet", "no group reads this topic yet")

	Check(t, busDown.Rollback())
	onTheBus(t, s, 2)
	awaitSent(t, s)

	status, answer := s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: ada")
	Equal(t, answer, status, 410)

	resend := outbox.Resend{All: true, Request: servicetest.Why}
	resent := servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", resend)
	Equal(t, "resent", resent.Messages, 1)
	Contains(t, strings.Join(resent.Gone, "\n"), "prune has removed 1 message")
}

func forget(t *testing.T, s *servicetest.Service, user string) (retention.Forgotten, error) {
	request := retention.Forget{User: user, Request: servicetest.Why}
	return web.RunJob[retention.Forgotten](t.Context(), s.Client, "/admin/forget", request, nil)
}

func registerUnder(t *testing.T, s *servicetest.Service, key string, form registration.Form) (string, error) {
	client := s.Client
	client.Key = key
	user, err := web.Post[registration.User](t.Context(), client, "/users", form)
	return user.ID, err
}

func TestForgetFinishesThoughNoGroupReadsAndThenTheAddressIsFree(t *testing.T) {
	s := start(t)
	form := registration.Form{Email: "νίκος@example.com", Name: new("Nikos")}
	user := Must(registerUnder(t, s, "first", form))(t)
	Must(registerUnder(t, s, "", registration.Form{Email: "ζωή@example.com", Name: new("Zoe")}))(t)
	_, err := registerUnder(t, s, "second", registration.Form{Email: "ΝΊΚΟΣ@example.com", Name: new("unguessable")})
	Refused(t, err, "registered already")
	awaitSent(t, s)
	Equal(t, "his address, before", s.Mentions("@example.com"), []string{"idempotency_keys", "users"})
	Equal(t, "after an ANALYZE", s.Mentions("@example.com"), []string{"idempotency_keys", "users"})

	_, err = forget(t, s, events.NewID())
	Refused(t, err, "no user")
	Equal(t, "operations", Number(t, s.DB, `SELECT count(*) FROM outbox_operations`), 0)

	noGroups := []retention.Group{}
	Equal(t, "the user, his message, two answers", Must(forget(t, s, user))(t),
		retention.Forgotten{User: user, Rows: 4, BusMessages: 1, Groups: noGroups})
	Equal(t, "a second run", Must(forget(t, s, user))(t), retention.Forgotten{User: user, Groups: noGroups})
	awaitSent(t, s)
	sent := s.Sent(events.UserForgottenType)
	Equal(t, "one event, twice", []string{sent[0].Subject, sent[1].Subject, sent[1].ID}, []string{user, user, sent[0].ID})
	Equal(t, "his name", s.Mentions("Nikos"), nil)
	Equal(t, "digests of the address", Number(t, s.DB, `SELECT count(*) FROM idempotency_keys WHERE request <> ''`), 0)

	_, err = registerUnder(t, s, "first", form)
	Refused(t, err, "its answer is gone")
	Equal(t, "he registers anew", Must(registerUnder(t, s, "", form))(t) != user, true)
}

func TestForgetSaysWhichGroupsHaveReadTheEvent(t *testing.T) {
	s := start(t)
	user := Must(registerUnder(t, s, "", registration.Form{Email: "ada@example.com"}))(t)
	Exec(t, s.BusDB(), `
		INSERT INTO bus_offsets (consumer_group, topic, acked) VALUES
			('done', 'user.forgotten', 1), ('done', 'user.registered', 1),
			('stopped', 'user.forgotten', 0), ('unaware', 'bonus.spent', 0)`)

	Equal(t, "groups", Must(forget(t, s, user))(t).Groups, []retention.Group{
		{Name: "done", Subscribed: true, Read: true},
		{Name: "stopped", Subscribed: true},
		{Name: "unaware"},
	})
}

func TestTheEventOutlastsEveryPruneAndIsSentOnceForAnEarlierForget(t *testing.T) {
	s := start(t)
	earlier := events.NewID()
	Exec(t, s.DB, `INSERT INTO outbox_forgotten VALUES ('`+earlier+`')`)
	Exec(t, s.BusDB(), `INSERT INTO bus_offsets VALUES ('done', 'user.forgotten', 1)`)
	all := retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: servicetest.Why}

	for range 2 {
		s.Start(registration.Options{}.Service())
		awaitSent(t, s)
		servicetest.Job[retention.Pruned](s, "/admin/prune", all)
		Equal(t, "on the bus", servicetest.Published[events.UserForgotten](s, events.UserForgottenType),
			[]events.UserForgotten{{UserID: earlier}})
		Equal(t, "in the outbox", Number(t, s.DB, `SELECT count(*) FROM outbox`), 1)
	}
}
