package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/examples/referrals/referrals"
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// shop is the three services on one bus.
type shop struct {
	*testing.T
	registration, bonus, referrals *servicetest.Service
}

func openShop(t *testing.T) shop {
	t.Parallel()
	paying := bonus.Options{
		Consumers: []string{"welcome-bonus@1", "keyed-grant@1"},
		Sources:   []string{"/registration", "/referrals"},
	}
	first := servicetest.New(t).Start(registration.Options{}.Service())
	return shop{
		T:            t,
		registration: first,
		bonus:        first.Beside().Start(paying.Service()),
		referrals:    first.Beside().Start(referrals.Service),
	}
}

func (s shop) settle() { servicetest.Settle(s.registration, s.bonus, s.referrals) }

func (s shop) register(code string) string {
	form := map[string]string{"email": events.NewID() + "@example.com", "referral_code": code}
	user := pgtest.Must(web.Post[registration.User](s.Context(), s.registration.Client, "/users", form))(s)
	s.settle()
	return user.ID
}

func (s shop) spend(user string) {
	status, answer := s.bonus.Do(http.MethodPost, "/accounts/"+user+"/spend", `{"amount":1}`,
		"Authorization: Bearer "+s.bonus.Token, "Idempotency-Key: "+events.NewID())
	pgtest.Equal(s, answer, status, http.StatusOK)
	s.settle()
}

func (s shop) forget(user string) {
	request := retention.Forget{User: user, Request: servicetest.Why}
	servicetest.Job[retention.Forgotten](s.registration, "/admin/forget", request)
	s.settle()
}

func (s shop) balance(user string) int64 {
	return servicetest.Get[bonus.Account](s.bonus, "/accounts/"+user).Balance
}

// isSound wants nothing parked, and an audit with no finding of any kind.
func (s shop) isSound(accounts, total int64) {
	s.Helper()
	pgtest.Equal(s, "parked", len(s.bonus.Parked())+len(s.referrals.Parked()), 0)
	audited := servicetest.Job[bonus.Audited](s.bonus, "/admin/audit", bonus.Audit{})
	pgtest.Equal(s, "the audit", audited, bonus.Audited{Accounts: accounts, TotalBalance: total})
}

func TestAReferrerGets25ForEachOfFiveFriendsWhoSpend(t *testing.T) {
	s := openShop(t)
	ada := s.register("")
	for friend := range int64(6) {
		user := s.register(strings.ToUpper(ada))
		pgtest.Equal(t, "before the friend spends", s.balance(ada), 50+25*friend)
		s.spend(user)
		s.spend(user)
	}
	pgtest.Equal(t, "after six friends", s.balance(ada), 175)
	s.isSound(7, 175+6*48)
}

func TestACodeThatIsNobodyElsesIDEarnsNothing(t *testing.T) {
	s, self := openShop(t), events.NewID()
	s.spend(s.register("SPRING"))
	s.spend(s.register(events.NewID()))
	s.bonus.Deliver(events.UserRegisteredType, // registration chooses the id, so no form can name its own
		servicetest.NewEvent(events.RegistrationSource, events.UserRegisteredType, 2,
			events.UserRegistered{UserID: self, ReferralCode: &self}))
	s.spend(self)
	pgtest.Equal(t, "grants", len(s.referrals.Sent(events.BonusGrantType)), 0)
	s.isSound(3, 3*49)
}

func TestOneForgetReachesEveryServiceAndCostsNobodyAReward(t *testing.T) {
	s := openShop(t)
	forget := func(user string) {
		s.forget(user)
		const rows = `SELECT count(*) FROM users WHERE '%s' IN (user_id, referrer)`
		pgtest.Equal(t, "rows in referrals", pgtest.Number(t, s.referrals.DB, fmt.Sprintf(rows, user)), 0)
	}
	ada := s.register("")
	bob := s.register(ada)
	s.spend(bob)

	forget(bob)
	s.spend(bob) // his account stays
	pgtest.Equal(t, "Ada, after Bob has spent again", s.balance(ada), 75)
	s.spend(s.register(ada))
	pgtest.Equal(t, "Ada, after her second friend", s.balance(ada), 100)

	forget(ada)
	s.spend(s.register(ada))
	pgtest.Equal(t, "Ada, once she is forgotten", s.balance(ada), 100)
	s.isSound(4, 100+48+49+49)
}

func TestForgettingAgainReachesAServiceThatHasGivenUp(t *testing.T) {
	s := openShop(t)
	broken := referrals.Service
	broken.Forget = func(context.Context, *sql.Tx, string) (int64, error) {
		return 0, ledger.Permanent(errors.New("broken"))
	}
	s.referrals.Start(broken)
	ada := s.register("SUMMER")
	s.forget(ada)
	pgtest.Equal(t, "places with her code", s.referrals.Mentions("SUMMER"), []string{"ledger_inbox"})

	s.referrals.Start(referrals.Service)
	s.forget(ada)
	pgtest.Equal(t, "once it is mended", s.referrals.Mentions("SUMMER"), nil)
}

func TestAUserStaysForgottenThoughBothRegistrationAndTheBusAreRestored(t *testing.T) {
	s := openShop(t)
	ada := s.register("")
	front := registration.Options{}.Service()
	restore := s.registration.Backup()
	request := retention.Forget{User: ada, Request: servicetest.Why}
	servicetest.Job[retention.Forgotten](s.registration.Start(front), "/admin/forget", request)
	s.settle()

	restore()
	pgtest.Exec(t, s.bonus.BusDB(), `
		DELETE FROM bus_messages WHERE topic = 'user.forgotten'; DELETE FROM bus_topics WHERE topic = 'user.forgotten';
		UPDATE bus_offsets SET acked = 0 WHERE topic = 'user.forgotten'`)
	s.referrals.Start(referrals.Service) // which spares the wait for its next comparison
	s.registration.Start(front)
	s.settle()
	pgtest.Equal(t, "users", pgtest.Number(t, s.registration.DB, `SELECT count(*) FROM users`), 0)
}

// The friends spend in the reverse order of their registration, and the second pass
// reads all spends first. So it fills the slots for other causes, under other ids.
func TestARestoreAndARewindPayNobodyTwice(t *testing.T) {
	s := openShop(t)
	ada := s.register("")
	restore := s.referrals.Backup()
	s.referrals.Start(referrals.Service)
	var friends []string
	for range 7 {
		friends = append(friends, s.register(ada))
	}
	for _, friend := range slices.Backward(friends) {
		s.spend(friend)
	}

	restore()
	spendsOnly := referrals.Service
	spendsOnly.Enabled = []string{"first-spend@1"}
	s.referrals.Start(spendsOnly).Rewind()
	s.settle()
	s.referrals.Start(referrals.Service)
	s.settle()

	pgtest.Equal(t, "the balance", s.balance(ada), 175)
	pgtest.Equal(t, "what bonus made of the grants", s.bonus.Decisions("keyed-grant@1", ada),
		slices.Concat(slices.Repeat([]ledger.Decision{ledger.Recorded}, 5),
			slices.Repeat([]ledger.Decision{ledger.AlreadyPresent}, 5)))
	pgtest.Equal(t, "what referrals knows again", servicetest.Get[referrals.User](s.referrals, "/users/"+ada).Rewards, 5)
	s.isSound(8, 175+7*49)
}
