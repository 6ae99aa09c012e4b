package bonus_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

var usual = with(bonus.Options{})

// backUp returns what restores the backup, starts the service and waits until it has caught up.
func backUp(s *servicetest.Service) (restore func()) {
	putInPlace := s.Backup()
	s.Start(usual)
	return func() {
		servicetest.Settle(s)
		putInPlace()
		servicetest.Settle(s.Start(usual))
	}
}

func spends(t *testing.T, s *servicetest.Service, user, key, amount string, want int) {
	t.Helper()
	status, answer := spend(s, user, key, amount)
	Equal(t, answer, status, want)
}

func operationsDone(t *testing.T, s *servicetest.Service) []string {
	return Must(postgres.Select[string](t.Context(), s.DB, `SELECT kind FROM ledger_operations ORDER BY number`))(t)
}

func losses(s *servicetest.Service) string {
	return strings.Join(servicetest.Get[ledger.Overview](s, "/admin/status").Losses, "\n")
}

func acceptLoss(t *testing.T, s *servicetest.Service) string {
	type request struct {
		AcceptLoss bool `json:"accept_loss"`
		operation.Request
	}
	accept := request{AcceptLoss: true, Request: servicetest.Why}
	return Must(web.Post[operation.Operation](t.Context(), s.Client, "/admin/recover", accept))(t).Detail
}

func TestASpendComesBackAfterARestoreAndIsNotMadeAgain(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	restore := backUp(s)
	spends(t, s, user, "order-1", "30", http.StatusOK)
	first := s.Sent(events.BonusSpentType)[0]
	s.Publish(events.BonusSpentType, string(Must(first.Marshal())(t))) // a copy without a stamp
	Exec(t, s.DB, `UPDATE outbox SET unsent = true`)                   // and one with it
	restore()

	Equal(t, "the account", servicetest.Get[bonus.Account](s, "/accounts/"+user),
		bonus.Account{UserID: user, Balance: 20, Version: 2})
	spends(t, s, user, "order-2", "50", http.StatusConflict)
	spends(t, s, user, "order-1", "30", http.StatusGone)
	spends(t, s, user, "order-3", "20", http.StatusOK)
	Equal(t, "published", servicetest.Published[events.BonusSpent](s, events.BonusSpentType),
		[]events.BonusSpent{{UserID: user, Amount: 30, Version: 2}, {UserID: user, Amount: 20, Version: 3}})

	backUp(s)() // a backup that lacks nothing
	Equal(t, "the balance, after another restore", balance(s, user), 0)
	Equal(t, "operations", operationsDone(t, s), []string{"recover"})
	Equal(t, "losses", losses(s), "")
}

func TestABackupFromBeforeTheUpgradeGetsTheLaterSpendsBack(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	restore := s.Backup()
	spends(t, s.Start(usual), user, "order-1", "30", http.StatusOK)
	servicetest.Settle(s)

	restore()
	Exec(t, s.DB, `DELETE FROM outbox_migrations WHERE version_id >= 6; DROP TABLE service_recovery_migrations`)
	servicetest.Settle(s.Start(usual))
	Equal(t, "the balance", balance(s, user), 20)
}

func TestTheSameBackupCanBeRestoredTwice(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	once, twice := s.Backup(), s.Backup()
	s.Start(usual).Deliver(topic, registered("1", user))
	for i, restore := range []func(){once, twice} {
		spends(t, s, user, events.NewID(), "10", http.StatusOK)
		servicetest.Settle(s)
		restore()
		servicetest.Settle(s.Start(usual))
		Equal(t, "the balance", balance(s, user), int64(40-10*i))
	}
	Equal(t, "the audit", audit(s, false), bonus.Audited{Accounts: 1, TotalBalance: 30})
	Equal(t, "what brought the grant", s.Evidence(welcome, user)[0].Operation.Kind, "recover")
}

func TestARequestThatWasRepeatedBeforeTheLossWasNoticedIsNotPutBack(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	restore := s.Backup()
	spends(t, s.Start(usual), user, "order-1", "30", http.StatusOK)
	spends(t, s, user, "order-2", "5", http.StatusOK)
	servicetest.Settle(s)
	restore()

	withoutBus(s)
	spends(t, s, user, "order-1", "30", http.StatusServiceUnavailable)
	status, _ := s.Do(http.MethodGet, "/readyz", "")
	Equal(t, "/readyz", status, http.StatusServiceUnavailable)
	Contains(t, losses(s), "has yet to be compared with the bus")
	Equal(t, "given up", acceptLoss(t, s), "the check against the bus, until it answers")
	spends(t, s, user, "order-1", "30", http.StatusOK)
	spends(t, s, user, "order-3", "1", http.StatusOK) // takes the version of order-2

	s.Adjust = nil
	servicetest.Settle(s.Start(usual))
	Equal(t, "the account", servicetest.Get[bonus.Account](s, "/accounts/"+user),
		bonus.Account{UserID: user, Balance: 14, Version: 4})
}

func TestARestartOfTheServerClosesNothingEvenWithoutTheBus(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	withoutBus(s)
	Exec(t, s.DB, `UPDATE service_recovery SET server = 'before its restart'`)
	spends(t, s, user, "order-1", "30", http.StatusOK)
	Equal(t, "losses", losses(s), "")
}

func TestASpendThatTheBusHasDroppedIsNotLostInSilence(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ onBus, inBackup string }{
		"by a limit": {`DELETE FROM bus_messages WHERE topic = 'bonus.spent'`, `SELECT`},
		"by a prune, and the backup is a disk snapshot": {
			`DELETE FROM bus_messages WHERE topic = 'bonus.spent'; INSERT INTO bus_removed VALUES ('bonus.spent', 1)`,
			`UPDATE service_recovery SET identity = regexp_replace(identity, '^\d+',
				(SELECT oid::text FROM pg_database WHERE datname = current_database()))`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, bonus.Options{})
			user := events.NewID()
			s.Deliver(topic, registered("1", user))
			restore := s.Backup()
			spends(t, s.Start(usual), user, "order-1", "50", http.StatusOK)
			servicetest.Settle(s)
			restore()
			Exec(t, s.BusDB(), c.onBus)
			Exec(t, s.DB, c.inBackup)
			spends(t, s.Start(usual), user, "order-2", "50", http.StatusServiceUnavailable)
		})
	}
}

func TestWhoeverWasForgottenSinceTheBackupIsForgottenAgain(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, referred("1", user, "SECRETCODE"))
	restore := backUp(s)
	s.Forget(user)
	restore()
	Equal(t, "places that have the code", s.Mentions("SECRETCODE"), nil)
	Equal(t, "the balance", balance(s, user), 50)
}

func TestBonusStaysClosedIfItsSpendsWerePrunedUntilTheLossIsAccepted(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	restore := backUp(s)
	spends(t, s, user, "order-1", "30", http.StatusOK)
	servicetest.Settle(s)
	Check(t, s.Bus.Prune(t.Context(), events.BonusSpentType, 1))
	restore()

	spends(t, s, user, "order-2", "50", http.StatusServiceUnavailable)
	Contains(t, losses(s), "the bus no longer has 1 message", "bonus recover --accept-loss")
	newcomer := events.NewID()
	s.Deliver(topic, registered("2", newcomer))
	Equal(t, "a grant meanwhile", balance(s, newcomer), 50)

	Equal(t, "given up", acceptLoss(t, s), "1 message that the service had sent")
	Equal(t, "losses", losses(s), "")
	spends(t, s, user, "order-2", "50", http.StatusOK)
}

// unreadable is a bus that cannot be compared with.
type unreadable struct{ bus.Bus }

func (unreadable) Head(context.Context, string) (int64, error) {
	return 0, errors.New("the bus is down")
}

func withoutBus(s *servicetest.Service) {
	s.Adjust = func(config *service.Config) { config.Bus = unreadable{config.Bus} }
	s.Start(usual)
}
