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

func TestForgetWaitsUntilEveryGroupHasReadAndThenTheAddressIsFree(t *testing.T) {
	s := start(t)
	forget := func(user string) (retention.Forgotten, error) {
		request := retention.Forget{User: user, Request: servicetest.Why}
		return web.RunJob[retention.Forgotten](t.Context(), s.Client, "/admin/forget", request, nil)
	}
	form := registration.Form{Email: "ada@example.com", Name: new("Ada")}
	client := s.Client
	client.Key = "first"
	user := Must(web.Post[registration.User](t.Context(), client, "/users", form))(t).ID
	status, _ := s.Do("POST", "/users", `{"email":"ada@example.com"}`, "Idempotency-Key: second")
	Equal(t, "a second try", status, 409)
	awaitSent(t, s)

	Exec(t, s.BusDB(), `
		INSERT INTO bus_offsets (topic, consumer_group, acked) VALUES ('`+events.UserRegisteredType+`', 'slow', 0)`)
	_, err := forget(user)
	Refused(t, err, "not yet read by the group slow")
	_, err = forget(events.NewID())
	Refused(t, err, "no user")
	Equal(t, "users", Number(t, s.DB, `SELECT count(*) FROM users`), 1)
	Equal(t, "messages", Number(t, s.DB, `SELECT count(*) FROM outbox`), 1)
	Equal(t, "operations", Number(t, s.DB, `SELECT count(*) FROM outbox_operations`), 0)

	Exec(t, s.BusDB(), `UPDATE bus_offsets SET acked = 1`)
	Equal(t, "the user, her message, two answers", Must(forget(user))(t),
		retention.Forgotten{User: user, Rows: 4, BusMessages: 1})
	Equal(t, "a second run", Must(forget(user))(t), retention.Forgotten{User: user})
	Equal(t, "digests of the address", Number(t, s.DB, `SELECT count(*) FROM idempotency_keys WHERE request <> ''`), 0)

	_, err = web.Post[registration.User](t.Context(), client, "/users", form)
	Equal(t, "her old key is refused", err != nil, true)
	anew := Must(web.Post[registration.User](t.Context(), s.Client, "/users", form))(t)
	Equal(t, "she registers anew", anew.ID != user, true)
}
