package registration_test

import (
	"net/http"
	"testing"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
)

func lost(s *servicetest.Service) []outbox.Lost {
	return servicetest.Get[outbox.Status](s, "/admin/outbox").LostMessages
}

func TestARestoreListsTheLostUsersAndBringsNoForgottenOneBack(t *testing.T) {
	s := start(t)
	signUp := func(email string) string {
		return Must(registerUnder(t, s, "", registration.Form{Email: email, ReferralCode: new("of " + email)}))(t)
	}
	early := signUp("early@example.com")
	restore := s.Backup()
	s.Start(run)
	late, brief := signUp("late@example.com"), signUp("brief@example.com")
	awaitSent(t, s)
	Must(forget(t, s, early))(t)
	Must(forget(t, s, brief))(t)
	awaitSent(t, s)

	restore()
	s.Start(run)
	Equal(t, "the same address is a new user", signUp("late@example.com") != late, true)
	servicetest.Settle(s)
	Equal(t, "lost", lost(s), []outbox.Lost{{Topic: events.UserRegisteredType, Subject: late}})
	Equal(t, "places that have a forgotten address", s.Mentions("early@example.com"), nil)
	status, answer := s.Do(http.MethodGet, "/readyz", "")
	Equal(t, answer, status, http.StatusOK)

	Must(forget(t, s, late))(t)
	Equal(t, "lost, once that one is forgotten", lost(s), nil)
	Contains(t, s.Sent(events.UserForgottenType)[len(s.Sent(events.UserForgottenType))-1].Subject, late)
}

func TestARestoredBusIsSweptAgainThoughItLacksNothing(t *testing.T) {
	s := start(t)
	user := Must(registerUnder(t, s, "", registration.Form{Email: "ada@example.com", ReferralCode: new("SECRETCODE")}))(t)
	awaitSent(t, s)
	onBus := s.BusDB()
	Exec(t, onBus, `CREATE TABLE backup AS TABLE bus_messages`)
	Must(forget(t, s, user))(t)
	servicetest.Settle(s)

	s.Stop()
	Exec(t, onBus, `INSERT INTO bus_messages TABLE backup; DROP TABLE backup; DELETE FROM bus_removed`)
	servicetest.Settle(s.Start(run))
	Equal(t, "places that have the code", s.Mentions("SECRETCODE"), nil)
}
