package bonus_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// startGranting runs the service with a contract of the tests' own, which grants
// any amount for any delivery, to make accounts that are worth auditing.
func startGranting(t *testing.T) *servicetest.Service {
	t.Parallel()
	granting := bonus.Options{}.Service()
	granting.Enabled = nil
	granting.Contracts = []ledger.Consumer{
		grantAlways(commands, events.BonusGrantV1, func(c events.BonusGrant) int64 { return c.Amount }),
		grantAlways(topic, events.UserRegisteredV1, func(events.UserRegistered) int64 { return bonus.WelcomeBonus }),
	}
	return servicetest.New(t).Start(granting)
}

func grantAlways[T events.Data](eventType string, read func([]byte) (T, error), amount func(T) int64) ledger.Consumer {
	return ledger.Contract[T]{
		Name:          strings.ReplaceAll(eventType, ".", "-") + "@1",
		Owner:         "the tests",
		Sources:       []string{events.RegistrationSource},
		Type:          eventType,
		Readers:       ledger.Readers[T]{1: read},
		ResultVersion: 1,
		Unguarded:     true,
		Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[T]) (bool, error) {
			return true, bonus.AddGrant(ctx, tx, m, amount(m.Data))
		}),
	}
}

func spend(s *servicetest.Service, user, key, amount string) (int, string) {
	body := `{"amount":` + amount + `}`
	return s.Do("POST", "/accounts/"+user+"/spend", body, "Authorization: Bearer "+s.Token, "Idempotency-Key: "+key)
}

func audit(s *servicetest.Service, repair bool) bonus.Audited {
	return servicetest.Job[bonus.Audited](s, "/admin/audit", bonus.Audit{Repair: repair, Request: servicetest.Why})
}

func rebuild(s *servicetest.Service) bonus.Rebuilt {
	return servicetest.Job[bonus.Rebuilt](s, "/admin/balances/rebuild", struct{}{})
}

func TestTwentySpendsOfTenFromFiftyGiveFiveSuccessesWhileGrantsArrive(t *testing.T) {
	s := startGranting(t)
	user := events.NewID()
	s.Deliver(commands, command("1", user, 50))

	var successes atomic.Int64
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if i < 9 { // too little for a sixth spend
				s.Publish(commands, command(fmt.Sprint("more-", i), user, 1))
			}
			status, answer := spend(s, user, fmt.Sprint(i), "10")
			if status == 200 {
				successes.Add(1)
			} else if status != 409 {
				t.Error(answer)
			}
		})
	}
	all.Wait()
	s.Deliver(commands, command("another user", events.NewID(), 1))

	Equal(t, "successes", successes.Load(), 5)
	Equal(t, "the balance", balance(s, user), 9)
	Equal(t, "mismatched", audit(s, false).Mismatched, 0)
}

func TestSpendingIsCheckedAndAKeyGetsItsFirstAnswerAgain(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))

	for _, c := range []struct {
		key, amount string
		status      int
		says        string
	}{
		{"", "10", 400, "Idempotency-Key"},
		{"a", "0", 400, "whole number"},
		{"a", "-1", 400, "whole number"},
		{"a", "1.5", 400, "whole number"},
		{"a", "9223372036854775808", 400, "whole number"},
		{"a", `"10"`, 400, "whole number"},
		{"\xff", "1", 400, "UTF-8"},
		{"a", "10", 200, `"balance":40`},
		{"b", "41", 409, "the balance is 40"},
		{"c", "10.0", 200, `"balance":30`},
		{`"a"`, " 10 ", 200, `"balance":40`},
		{"b", "41", 409, "the balance is 40"},
		{"a", "11", 422, "another body"},
	} {
		status, answer := spend(s, user, c.key, c.amount)
		Contains(t, answer, c.says)
		Equal(t, answer, status, c.status)
	}
	Equal(t, "balance", balance(s, user), 30)

	status, _ := spend(s, events.NewID(), "a", "1")
	Equal(t, "no account", status, 404)

	for _, rewrite := range []string{`UPDATE account_events SET amount = 1`, `DELETE FROM account_events`} {
		Refused(t, postgres.Exec(t.Context(), s.DB, rewrite), "append-only")
	}
}

func TestOneRegistrationUnderTwoIDsIsAProvenDoubleGrant(t *testing.T) {
	s := startGranting(t)
	user := events.NewID()
	s.Deliver(topic, registered("1", user), registered("2", user))
	spend(s, user, "k", "80")

	doubled := bonus.Finding{UserID: user, Kind: "over_granted", Detail: "1 extra grant, the first at version 2"}
	Equal(t, "findings", audit(s, false).Findings, []bonus.Finding{doubled})

	Equal(t, "the total after the repair", audit(s, true).TotalBalance, -30)
	Equal(t, "a second run", audit(s, true), bonus.Audited{Accounts: 1, TotalBalance: -30})
	stream := servicetest.Get[web.Page[bonus.AccountEvent]](s, "/accounts/"+user+"/events").Items
	Equal(t, "the reversal", stream[3].Cause, bonus.Cause{Reverses: 2, Reason: "a test"})
}

func TestTwoRebuildsRunBesideGrantsSpendsAndReaders(t *testing.T) {
	s := startGranting(t)
	var grants []string
	user := events.NewID()
	for i := range 5000 {
		grants = append(grants, command(fmt.Sprint(i), events.NewID(), 50))
	}
	s.Deliver(commands, append(grants, command("first", user, 1000))...)
	Exec(t, s.DB, `
		UPDATE balances SET balance = balance + 7, version = 0;
		DELETE FROM balances WHERE user_id > '`+user+`' AND random() < 0.3`)
	Equal(t, "mismatched before", audit(s, false).Mismatched, 5001)

	var rebuilds sync.WaitGroup
	var finished atomic.Int64
	for range 2 {
		rebuilds.Go(func() {
			defer finished.Add(1)
			rebuild(s)
		})
	}
	for i := 0; finished.Load() < 2 || i < 5; i++ {
		s.Publish(commands, command(fmt.Sprint("live-", i), user, 1))
		status, answer := spend(s, user, fmt.Sprint(i), "1")
		Equal(t, answer, status, 200)
		Equal(t, "a reader sees a balance", balance(s, user) > 0, true)
	}
	rebuilds.Wait()

	s.Deliver(commands, command("last", user, 1))
	Equal(t, "mismatched after", audit(s, false).Mismatched, 0)
	Equal(t, "the balance", balance(s, user), 1001)
}

func TestARebuildOutlastsADeadlockWithAHandler(t *testing.T) {
	s := startGranting(t)
	users := []string{events.NewID(), events.NewID(), events.NewID()} // in key order
	s.Deliver(commands, command("0", users[0], 5), command("1", users[1], 5), command("2", users[2], 5))
	Exec(t, s.DB, `UPDATE balances SET balance = 0`)

	lock := func(tx *sql.Tx, user int) error { // only the rebuild looks for the deadlock, so it is the one to lose
		return postgres.Exec(t.Context(), tx, `
			SET LOCAL deadlock_timeout = '1h';
			SELECT FROM balances WHERE user_id = '`+users[user]+`' FOR UPDATE`)
	}
	waiting := func(count int64) {
		const waiters = `
			SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
		Eventually(t, "they wait", func() bool { return Number(t, s.DB, waiters) == count })
	}
	gate := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Check(t, lock(gate, 1))
	handler := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Check(t, lock(handler, 2))

	var rebuilt bonus.Rebuilt
	var handled error
	var both sync.WaitGroup
	both.Go(func() { rebuilt = rebuild(s) })
	waiting(1)
	both.Go(func() { handled = errors.Join(lock(handler, 0), handler.Commit()) })
	waiting(2)
	Check(t, gate.Commit())
	both.Wait()

	Check(t, handled)
	Equal(t, "the rebuild", rebuilt, bonus.Rebuilt{Accounts: 3, Corrected: 3})
}

func TestAGrantFollowsTheStreamWhenTheBalanceRowIsLost(t *testing.T) {
	s := startGranting(t)
	user := events.NewID()
	s.Deliver(commands, command("1", user, 5))
	Exec(t, s.DB, `DELETE FROM balances`)

	s.Deliver(commands, command("2", user, 7))
	rebuild(s)

	account := servicetest.Get[bonus.Account](s, "/accounts/"+user)
	Equal(t, "the account", account, bonus.Account{UserID: user, Balance: 12, Version: 2})
}

func TestTheStreamDecidesASpend(t *testing.T) {
	s := startGranting(t)
	for _, damage := range []string{
		`UPDATE balances SET balance = 500`,
		`UPDATE balances SET balance = 0, version = 9`,
		`DELETE FROM balances`,
	} {
		user := events.NewID()
		s.Deliver(commands, command(user, user, 50))
		Exec(t, s.DB, damage+` WHERE user_id = '`+user+`'`)

		status, _ := spend(s, user, "1", "400")
		Equal(t, "spending too much after "+damage, status, 409)
		status, _ = spend(s, user, "2", "20")
		Equal(t, "spending a part after "+damage, status, 200)
		Equal(t, "the balance after "+damage, balance(s, user), 30)
	}
	Equal(t, "mismatched", audit(s, false).Mismatched, 0)
}

func TestSpendersOfLockedAccountsLeaveRoomForOthers(t *testing.T) {
	s := startGranting(t)
	free := events.NewID()
	var locked []string
	for range 2 * limits.Connections {
		user := events.NewID()
		locked = append(locked, user)
		s.Publish(commands, command(events.NewID(), user, 50))
	}
	s.Deliver(commands, command("free", free, 50))
	holder := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Must(holder.Exec(`SELECT FROM balances WHERE user_id <> $1 FOR UPDATE`, free))(t)

	var spenders sync.WaitGroup
	var refused atomic.Int64
	for _, user := range slices.Repeat(locked, 3) {
		spenders.Go(func() {
			status, _ := spend(s, user, events.NewID(), "1")
			if status == http.StatusServiceUnavailable {
				refused.Add(1)
			}
		})
	}
	allButTheFirst := int64(2 * len(locked))
	Eventually(t, "all but the first of each line are refused", func() bool { return refused.Load() >= allButTheFirst })
	status, _ := spend(s, free, "1", "20")
	Check(t, holder.Commit())
	spenders.Wait()

	Equal(t, "the free account's spend", status, 200)
	Equal(t, "refusals", refused.Load(), allButTheFirst)
	spends := Number(t, s.DB, `SELECT count(*) FROM account_events WHERE type = 'spent'`)
	Equal(t, "spends", spends, int64(1+len(locked)))
}

func TestAnAccountFollowsASimpleModel(t *testing.T) {
	s := startGranting(t)
	rapid.Check(t, func(t *rapid.T) {
		m := &accountModel{service: s, user: events.NewID()}
		m.grant(t)
		t.Repeat(map[string]func(*rapid.T){
			"grant":              m.grant,
			"duplicate":          m.duplicate,
			"spend":              m.spend,
			"repair":             m.repair,
			"damage and rebuild": m.damageAndRebuild,
			"":                   m.check,
		})
	})
}

// accountModel acts on one account, and keeps count of what the account should hold.
type accountModel struct {
	service *servicetest.Service
	user    string
	sent    []int64 // the amount of each grant
	balance int64
	doubled int64 // the part of the balance that duplicates gave
}

func (m *accountModel) grant(t *rapid.T) {
	amount := rapid.Int64Range(1, 100).Draw(t, "amount")
	m.service.Deliver(commands, command(fmt.Sprint(m.user, len(m.sent)), m.user, amount))
	m.sent = append(m.sent, amount)
	m.balance += amount
}

func (m *accountModel) duplicate(t *rapid.T) {
	i := rapid.IntRange(0, len(m.sent)-1).Draw(t, "which")
	m.service.Deliver(commands, command(fmt.Sprint(m.user, i), m.user, m.sent[i]))
	m.balance += m.sent[i]
	m.doubled += m.sent[i]
}

func (m *accountModel) spend(t *rapid.T) {
	amount := rapid.Int64Range(1, 200).Draw(t, "amount")
	status, answer := spend(m.service, m.user, events.NewID(), fmt.Sprint(amount))
	spent := status == 200
	affordable := amount <= m.balance
	if spent != affordable {
		t.Fatalf("spending %d of %d: %s", amount, m.balance, answer)
	}
	if spent {
		m.balance -= amount
	}
}

func (m *accountModel) repair(*rapid.T) {
	audit(m.service, true)
	m.balance -= m.doubled
	m.doubled = 0
}

func (m *accountModel) damageAndRebuild(t *rapid.T) {
	const damage = `UPDATE balances SET balance = 0, version = 1 WHERE user_id = $1`
	if err := postgres.Exec(t.Context(), m.service.DB, damage, m.user); err != nil {
		t.Fatal(err)
	}
	rebuild(m.service)
}

func (m *accountModel) check(t *rapid.T) {
	got := balance(m.service, m.user)
	if got != m.balance {
		t.Fatalf("the balance is %d, the model has %d", got, m.balance)
	}
}
