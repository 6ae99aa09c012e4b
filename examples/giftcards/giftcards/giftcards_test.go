package giftcards

import (
	"context"
	"database/sql"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const ada = "00000000-0000-4000-8000-00000000000a"

func registration() string {
	return servicetest.NewEvent(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: ada})
}

// withCard starts the service, and gives Ada her card.
func withCard(t *testing.T) *servicetest.Service {
	t.Parallel()
	s := servicetest.New(t).Start(Service)
	s.Deliver(events.UserRegisteredType, registration())
	return s
}

func TestAUserGetsOneCard(t *testing.T) {
	s := withCard(t)
	s.CheckRoutes()
	s.Deliver(events.UserRegisteredType, registration()) // the same fact, under a new id
	pgtest.Equal(t, "decisions", s.Decisions("giftcards@1", ada),
		[]ledger.Decision{ledger.Recorded, ledger.AlreadyPresent})
	pgtest.Equal(t, "the balance", servicetest.Get[Card](s, "/cards/"+ada).Balance, 100)
}

func TestARequestTakesEffectOnceForEachKey(t *testing.T) {
	s := withCard(t)
	for _, step := range []struct {
		path, key, body string
		status          int
		says            string
	}{
		{ada + "/redeem", "a", `{"amount":30}`, 200, `"balance":70`},
		{strings.ToUpper(ada) + "/redeem", "a", `{"amount":30}`, 200, `"balance":70`},
		{ada + "/redeem", "a", `{"amount":31}`, 422, "another body"},
		{ada + "/redeem", "b", `{"amount":80}`, 409, "the card has 70"},
		{ada + "/refund", "a", `{"amount":10}`, 200, `"balance":80`},
		{ada + "/refund", "a", `{"amount":10}`, 200, `"balance":80`},
		{ada + "/redeem", "b", `{"amount":80}`, 409, "the card has 70"}, // its first answer
		{ada + "/redeem", "c", `{"amount":-5}`, 400, "whole number"},
		{ada + "/redeem", "", `{"amount":5}`, 400, "Idempotency-Key"},
		{events.NewID() + "/redeem", "d", `{"amount":5}`, 404, "no such card"},
		{"no-uuid/redeem", "d", `{"amount":5}`, 404, "no-uuid"},
	} {
		status, answer := s.Post("/cards/"+step.path, step.key, step.body)
		pgtest.Contains(t, answer, step.says)
		pgtest.Equal(t, answer, status, step.status)
	}
	pgtest.Equal(t, "published", servicetest.Published[CardUsed](s, redeemedType),
		[]CardUsed{{CardID: ada, Amount: 30, Version: 2}})
}

func TestACardExpiresAfter30Days(t *testing.T) {
	s := withCard(t)
	s.Advance(29 * 24 * time.Hour)
	status, answer := s.Post("/cards/"+ada+"/redeem", "a", `{"amount":30}`)
	pgtest.Equal(t, answer, status, http.StatusOK)

	s.Start(Service).Advance(24 * time.Hour) // the timer outlasts a restart
	history := servicetest.Get[web.Page[CardEvent]](s, "/cards/"+ada+"/events").Items
	pgtest.Equal(t, "events", len(history), 3)
	pgtest.Equal(t, "days until the redemption", int(history[1].At.Sub(history[0].At).Hours()/24), 29)
	pgtest.Equal(t, "the last", history[2].Type, Expired)
	pgtest.Equal(t, "what it took", history[2].Amount, 70)
	pgtest.Equal(t, "the balance", servicetest.Get[Card](s, "/cards/"+ada).Balance, 0)
}

func TestACardSurvivesARestore(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(Service)
	restore := s.Backup() // from before the card was issued
	s.Start(Service).Deliver(events.UserRegisteredType, registration())
	s.Post("/cards/"+ada+"/redeem", "a", `{"amount":30}`)
	s.Post("/cards/"+ada+"/refund", "b", `{"amount":10}`)
	servicetest.Settle(s)

	restore()
	servicetest.Settle(s.Start(Service))
	pgtest.Equal(t, "the balance", servicetest.Get[Card](s, "/cards/"+ada).Balance, 80)
	status, answer := s.Post("/cards/"+ada+"/redeem", "a", `{"amount":30}`)
	pgtest.Equal(t, answer, status, http.StatusGone)
	s.Advance(30 * 24 * time.Hour)
	pgtest.Equal(t, "it has expired", servicetest.Get[Card](s, "/cards/"+ada).Expired, true)
}

func TestAForgottenUserLosesTheCardAndGetsNoOther(t *testing.T) {
	s := withCard(t)
	s.Post("/cards/"+ada+"/redeem", "a", `{"amount":30}`)
	s.Forget(ada)
	s.Deliver(events.UserRegisteredType, registration())
	s.Advance(31 * 24 * time.Hour)

	for _, table := range []string{"card_events", "cards", "outbox_timers"} {
		pgtest.Equal(t, "rows in "+table, pgtest.Number(t, s.DB, `SELECT count(*) FROM `+table), 0)
	}
	pgtest.Equal(t, "timers that have fired", len(s.Sent(dueType)), 0)
	pgtest.Equal(t, "redemptions on the bus", len(s.Sent(redeemedType)), 0)
	status, answer := s.Post("/cards/"+ada+"/redeem", "a", `{"amount":30}`)
	pgtest.Equal(t, answer, status, http.StatusGone)
}

func TestNoScheduleIssuesTwoCardsOrTwoTimers(t *testing.T) {
	t.Parallel()
	registered := events.UserRegistered{UserID: ada}
	explore.Test(t, explore.Subject{
		Migrate:  Service.Migrate,
		Ledger:   explore.Contracts(Service.Contracts...),
		Messages: []*message.Message{explore.Event(events.RegistrationSource, events.UserRegisteredType, 2, registered)},
		Rule: explore.Rule{
			SQL:  `SELECT (SELECT count(*) FROM card_events), (SELECT count(*) FROM explore.published)`,
			Want: "1, 1",
		},
		Bounds: explore.Bounds{Faults: 2},
	})
}

func TestNoScheduleExpiresACardTwice(t *testing.T) {
	t.Parallel()
	explore.Test(t, explore.Subject{
		Migrate: func(ctx context.Context, db *sql.DB) error {
			if err := Service.Migrate(ctx, db); err != nil {
				return err
			}
			return postgres.InTx(ctx, db, func(tx *sql.Tx) error {
				_, err := cards.TryBegin(ctx, tx, ada, issued)
				return err
			})
		},
		Ledger:   explore.Contracts(Service.Contracts...),
		Messages: []*message.Message{explore.Event(source, dueType, 1, CardDue{CardID: ada})},
		Rule:     explore.Rule{SQL: `SELECT type, amount FROM card_events WHERE version > 1`, Want: "expired, 100"},
		Bounds:   explore.Bounds{Faults: 2},
	})
}
