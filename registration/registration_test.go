package registration_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) { Main(m) }

var run = registration.Options{}.Service()

func start(t *testing.T) *servicetest.Service {
	t.Parallel()
	return servicetest.New(t).Start(run)
}

// onTheBus waits for the first messages of the topic.
func onTheBus(t *testing.T, s *servicetest.Service, count int) (all []bus.Delivery) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for msg := range Must(s.Bus.Subscribe(ctx, events.NewID(), events.UserRegisteredType))(t) {
		batch := Must(bus.Unbatch(msg))(t)
		all = append(all, batch.Deliveries...)
		if len(all) >= count {
			break
		}
		msg.Ack()
	}
	Equal(t, "messages on the bus", len(all), count)
	return all
}

func awaitSent(t *testing.T, s *servicetest.Service) {
	Eventually(t, "nothing is unsent", func() bool {
		return servicetest.Get[outbox.Status](s, "/admin/outbox").Unsent == 0
	})
}

func TestARegistrationIsAnnouncedWithoutPersonalDataAndResentAsItWas(t *testing.T) {
	s := start(t)
	form := registration.Form{Email: "ada@example.com", Name: new("Ada"), ReferralCode: new("SPRING")}
	user := Must(web.Post[registration.User](t.Context(), s.Client, "/users", form))(t)
	Equal(t, "read back", servicetest.Get[registration.User](s, "/users/"+user.ID), user)

	first := onTheBus(t, s, 1)[0]
	e := Must(events.Parse(first.Payload))(t)
	Equal(t, "its UUID", first.UUID, e.ID)
	Equal(t, "the schema version", e.SchemaVersion, 2)
	Equal(t, "the data", string(e.Data), `{"user_id":"`+user.ID+`","referral_code":"SPRING"}`)

	resend := func(r outbox.Resend) int64 {
		r.Request = servicetest.Why
		return servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", r).Messages
	}
	Equal(t, "a dry run", resend(outbox.Resend{All: true, DryRun: true}), 1)
	tomorrow := operation.Time(time.Now().Add(24 * time.Hour))
	Equal(t, "since tomorrow", resend(outbox.Resend{Since: &tomorrow}), 0)
	Equal(t, "one user", resend(outbox.Resend{User: strings.ToUpper(user.ID)}), 1)

	again := onTheBus(t, s, 2)[1]
	Equal(t, "the bytes", again.Payload, first.Payload)
	Equal(t, "the operation", operation.From(again.Metadata).By, "tester")

	awaitSent(t, s)
	_, metrics := s.Do("GET", "/metrics", "")
	Contains(t, metrics, "outbox_unsent 0")
}

func TestRequestsAsPeopleTypeThem(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		body   string
		status int
		says   string
	}{
		{"\ufeff\r\n{\"Email\": \" Ada@Example.com \"}\r\n", 201, `"email":"ada@example.com"`},
		{`{"email":"ADA@example.com"}`, 409, "registered already"},
		{``, 400, "found nothing"},
		{`email=a@b.c`, 400, "JSON object"},
		{`{}`, 400, "email is missing"},
		{`{"email":7}`, 400, "wrong type"},
		{`{"email":"Ada <a@b.c>"}`, 400, "plain address"},
		{`{"email":"a\u0000@b.c"}`, 400, "control character"},
		{`{"email":"a@b.c","name":"\u0000"}`, 400, "control character"},
		{"{\"email\":\"a@b.c\",\"name\":\"\xff\"}", 400, "UTF-8"},
		{`{"email":"` + strings.Repeat("a", 3000) + `@b.c"}`, 400, "the limit is 254"},
		{`{"x":` + strings.Repeat("[", 1000), 400, "nested deeper"},
		{strings.Repeat(" ", limits.BodyBytes+1), 413, "over the limit"},
	} {
		status, answer := s.Do("POST", "/users", c.body)
		Contains(t, answer, c.says)
		Equal(t, answer, status, c.status)
	}
	Equal(t, "users", Number(t, s.DB, `SELECT count(*) FROM users`), 1)
	Equal(t, "messages", Number(t, s.DB, `SELECT count(*) FROM outbox`), 1)
}

func TestManyMoreRetriesThanConnectionsMakeOneUserEach(t *testing.T) {
	s := start(t)
	answers := make([]string, 10*limits.Connections)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() {
			body := fmt.Sprintf(`{"email":"u%d@example.com"}`, i%10)
			_, answers[i] = s.Do("POST", "/users", body, fmt.Sprint("Idempotency-Key: k", i%10))
		})
	}
	all.Wait()

	for i, answer := range answers {
		Contains(t, answer, `"id"`)
		Equal(t, "the same answer", answer, answers[i%10])
	}
	onTheBus(t, s, 10)

	status, _ := s.Do("POST", "/users", `{"email":"other@example.com"}`, `Idempotency-Key: "k0"`)
	Equal(t, "the same key with another body", status, 422)
}

func TestAMessageThatCommitsLateIsNotSkipped(t *testing.T) {
	s := start(t)
	late := Must(events.New("/late", events.UserRegisteredType, 2, events.UserRegistered{UserID: events.NewID()}))(t)
	slow := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Check(t, outbox.Add(t.Context(), slow, late))

	s.Do("POST", "/users", `{"email":"b@example.com"}`)
	onTheBus(t, s, 1)

	Check(t, slow.Commit())
	Contains(t, string(onTheBus(t, s, 2)[1].Payload), "/late")
}

func TestOnlyTheOpenRoutesAnswerWithoutTheToken(t *testing.T) {
	start(t).CheckRoutes("POST /users")
}
