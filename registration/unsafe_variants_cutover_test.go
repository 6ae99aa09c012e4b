package registration_test

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

var (
	sendingCommands = runWith(variant.CommandDedup, "")
	moving          = runWith(variant.Event, variant.CommandDedup)
)

func runWith(v, from variant.Variant) service.Definition {
	return registration.CutoverOptions{Options: registration.Options{Variant: v}, From: from}.Service()
}

func startWithCommands(t *testing.T) *servicetest.Service {
	t.Parallel()
	return servicetest.New(t).Start(sendingCommands)
}

// refusedStart tries a start that must fail, and returns why it did. The service then runs with --from.
func refusedStart(s *servicetest.Service, refused service.Definition) error {
	err := s.TryStart(refused)
	s.Start(moving)
	return err
}

func signUp(t *testing.T, s *servicetest.Service) registration.User {
	form := registration.Form{Email: events.NewID() + "@example.com", ReferralCode: new("SPRING")}
	return Must(web.Post[registration.User](t.Context(), s.Client, "/users", form))(t)
}

func announce(t *testing.T, s *servicetest.Service, a registration.Announce) (registration.Announced, error) {
	a.Request = servicetest.Why
	return web.RunJob[registration.Announced](t.Context(), s.Client, "/admin/announce", a, nil)
}

func announceAll(t *testing.T, s *servicetest.Service) int64 {
	return Must(announce(t, s, registration.Announce{All: true}))(t).Announced
}

// published counts the messages that a topic of the bus has had.
func published(t *testing.T, s *servicetest.Service, topic string) int64 {
	return Must(s.Bus.Progress(t.Context(), "anyone", topic))(t).Head
}

func TestAnnounceSendsOneEventWithTheOriginalTimeForEachUserWhoHasNone(t *testing.T) {
	s := startWithCommands(t)
	old := signUp(t, s)
	_, err := announce(t, s, registration.Announce{All: true})
	Refused(t, err, "still sends commands")

	s.Start(moving)
	fresh := signUp(t, s)
	Contains(t, string(onTheBus(t, s, 1)[0].Payload), fresh.ID)

	for _, senseless := range []registration.Announce{{}, {All: true, Rate: -1}} {
		_, err := announce(t, s, senseless)
		Refused(t, err, "needs --all, and a --rate that is not negative")
	}

	dryRun := Must(announce(t, s, registration.Announce{All: true, DryRun: true}))(t)
	Equal(t, "a dry run", dryRun, registration.Announced{Users: 2, Announced: 1, DryRun: true})
	Equal(t, "a run", announceAll(t, s), 1)
	Equal(t, "another run", announceAll(t, s), 0)
	Equal(t, "on the bus when it returns", published(t, s, events.UserRegisteredType), 2)

	sent := onTheBus(t, s, 2)[1]
	e := Must(events.Parse(sent.Payload))(t)
	Equal(t, "its time", e.Time.UTC(), old.RegisteredAt.UTC())
	Equal(t, "its data", Must(events.UserRegisteredV2(e.Data))(t),
		events.UserRegistered{UserID: old.ID, ReferralCode: new("SPRING"), Announced: true})
	Equal(t, "its operation", operation.From(sent.Metadata).Kind, "announce")

	servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", outbox.Resend{User: old.ID, Request: servicetest.Why})
	Equal(t, "resent", onTheBus(t, s, 3)[2].Payload, sent.Payload)

	operations := Must(web.All[ledger.PastOperation](t.Context(), s.Client, "/admin/operations", url.Values{}))(t)
	var done []string
	for _, op := range operations {
		done = append(done, fmt.Sprint(op.Kind, " by ", op.By))
	}
	Equal(t, "operations", done, []string{"announce by tester", "announce by tester", "resend by tester"})
}

func TestTheFirstStartWithoutFromIsRefusedWhileAUserHasNoEvent(t *testing.T) {
	old := startWithCommands(t)
	signUp(t, old)
	s := old.Replica()
	Refused(t, refusedStart(s, runWith(variant.Event, "")), "--from command-dedup until the cutover is done")
	Refused(t, refusedStart(s, sendingCommands), "belongs to the variant event")
	Refused(t, refusedStart(s, runWith(variant.Event, "")), "no user.registered for 1 user;")

	announceAll(t, s)
	signUp(t, old) // the announcement came too early
	Refused(t, refusedStart(s, runWith(variant.Event, "")), "no user.registered for 1 user;")
	announceAll(t, s)
	s.Start(runWith(variant.Event, ""))
}

func TestACommandThatIsUnsentAtTheMoveStillGoesOut(t *testing.T) {
	s := startWithCommands(t)
	signUp(t, s)
	s.Stop()
	Exec(t, s.DB, `UPDATE outbox SET unsent = true`)
	before := published(t, s, events.BonusGrantType)

	s.Start(moving)
	Eventually(t, "it is on the bus", func() bool { return published(t, s, events.BonusGrantType) == before+1 })
}

func TestAPruneHidesNobodyFromAnnounce(t *testing.T) {
	s := startWithCommands(t)
	signUp(t, s)
	s.Start(moving)
	const pruned = `
		DELETE FROM outbox;
		INSERT INTO outbox_pruned VALUES ('user.registered', 1, now()) ON CONFLICT DO NOTHING`
	Exec(t, s.DB, pruned)
	Equal(t, "during the move", announceAll(t, s), 1)

	s.Start(runWith(variant.Event, ""))
	Exec(t, s.DB, pruned)
	Equal(t, "after it", announceAll(t, s), 1)
}

func TestAnnounceKeepsToItsRateAndGoesOnAfterAnInterruption(t *testing.T) {
	s := startWithCommands(t).Start(moving)
	addUsers := func(count int) {
		Exec(t, s.DB, fmt.Sprintf(`
			INSERT INTO users
			SELECT id, id, NULL, NULL, now() FROM (SELECT gen_random_uuid() AS id FROM generate_series(1, %d)) u`, count))
	}

	addUsers(5)
	began := time.Now()
	Must(announce(t, s, registration.Announce{All: true, Rate: 10}))(t)
	Equal(t, "five users at ten a second take 0.4 s or more", time.Since(began) >= 400*time.Millisecond, true)

	addUsers(2500)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error)
	go func() {
		slowly := registration.Announce{All: true, Rate: 20, Request: servicetest.Why}
		_, err := web.RunJob[struct{}](ctx, s.Client, "/admin/announce", slowly, nil)
		ended <- err
	}()
	Eventually(t, "some are announced", func() bool { return Number(t, s.DB, `SELECT count(*) FROM outbox`) > 5 })
	interrupt()
	Refused(t, <-ended, "canceled")

	announceAll(t, s)
	Equal(t, "on the bus", published(t, s, events.UserRegisteredType), 2505)
}
