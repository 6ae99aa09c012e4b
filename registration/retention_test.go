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

func awaitSent(t *testing.T, s *servicetest.Service) {
	Eventually(t, "nothing is unsent", func() bool { return servicetest.Get[outbox.Status](s, "/admin/outbox").Unsent == 0 })
}

func TestPruneKeepsWhatIsUnsentOrUnreadAndAnOldKeyRegistersNobody(t *testing.T) {
	s := start(t)
	prune := func() (counts [][2]int64, why string) {
		all := retention.Prune{OlderThan: retention.Age(time.Microsecond), Request: servicetest.Why}
		for _, part := range servicetest.Job[retention.Pruned](s, "/admin/prune", all).Parts {
			counts, why = append(counts, [2]int64{part.Removed, part.Kept}), why+part.Why+"\n"
		}
		return counts, why
	}
	s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: ada")
	awaitSent(t, s)
	busDown := Must(s.BusDB().BeginTx(t.Context(), nil))(t)
	Must(busDown.ExecContext(t.Context(), `SELECT FROM bus_topics FOR UPDATE`))(t)
	s.Do("POST", "/users", `{"email":"bob@example.com"}`)

	counts, why := prune()
	Equal(t, "removed and kept: outbox, bus, answers", counts, [][2]int64{{1, 1}, {0, 1}, {1, 0}})
	Contains(t, why, "not sent yet", "no group reads this topic yet")
	Check(t, busDown.Rollback())
	onTheBus(t, s, 2)
	awaitSent(t, s)

	status, answer := s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: ada")
	Equal(t, answer, status, 410)
	resent := servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", outbox.Resend{All: true, Request: servicetest.Why})
	Equal(t, "resent", resent.Messages, 1)
	Contains(t, strings.Join(resent.Gone, "\n"), "prune has removed 1 message")
}

func TestForgetWaitsUntilEveryGroupHasReadAndThenTheAddressIsFree(t *testing.T) {
	s := start(t)
	forget := func(user string) (retention.Forgotten, error) {
		return web.RunJob[retention.Forgotten](t.Context(), s.Client, "/admin/forget", retention.Forget{User: user, Request: servicetest.Why}, nil)
	}
	form, client := registration.Form{Email: "ada@example.com", Name: new("Ada")}, s.Client
	client.Key = "first"
	user := Must(web.Post[registration.User](t.Context(), client, "/users", form))(t).ID
	status, _ := s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: second")
	Equal(t, "a second try", status, 409)
	awaitSent(t, s)

	Exec(t, s.BusDB(), `INSERT INTO bus_offsets (topic, consumer_group, acked) VALUES ('`+events.UserRegisteredType+`', 'slow', 0)`)
	_, err := forget(user)
	Refused(t, err, "not yet read by the group slow")
	_, err = forget(events.NewID())
	Refused(t, err, "no user")
	Equal(t, "the user, her message, and operations", Number(t, s.DB, `
		SELECT (SELECT count(*) FROM users) + (SELECT count(*) FROM outbox) + count(*) FROM outbox_operations`), 2)

	Exec(t, s.BusDB(), `UPDATE bus_offsets SET acked = 1`)
	Equal(t, "the user, her message, two answers", Must(forget(user))(t), retention.Forgotten{User: user, Rows: 4, BusMessages: 1})
	Equal(t, "a second run", Must(forget(user))(t), retention.Forgotten{User: user})
	Equal(t, "digests of the address", Number(t, s.DB, `SELECT count(*) FROM idempotency_keys WHERE request <> ''`), 0)
	_, err = web.Post[registration.User](t.Context(), client, "/users", form)
	Equal(t, "her old key is refused", err != nil, true)
	Equal(t, "she registers anew", Must(web.Post[registration.User](t.Context(), s.Client, "/users", form))(t).ID != user, true)
}
