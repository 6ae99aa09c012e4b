package bonus_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
)

const (
	keyedGrants = "keyed-grant@1"
	support     = "/support"
)

var withSupport = []string{events.RegistrationSource, support}

func takingFromSupport(contracts ...string) bonus.Options {
	return bonus.Options{Consumers: contracts, Sources: withSupport}
}

func keyed(id, user string, amount int, key string) string {
	data := fmt.Sprintf(`{"user_id":%q,"amount":%d,"key":%q}`, user, amount, key)
	return servicetest.Event(support, id, commands, 2, data)
}

func balancesOf(s *servicetest.Service, users ...string) (all []int64) {
	for _, user := range users {
		all = append(all, balance(s, user))
	}
	return all
}

func TestAKeyIsWorthOneGrantForEachSource(t *testing.T) {
	s := start(t, takingFromSupport(welcome, keyedGrants))
	user, other := events.NewID(), events.NewID()
	const key = "goodwill:ticket-812"
	s.Deliver(commands,
		keyed("1", user, 20, key),
		keyed("1", user, 20, key),
		keyed("a new id", strings.ToUpper(user), 20, " "+key+" "),
	)
	Equal(t, "repeats", s.Decisions(keyedGrants, user),
		decisions{ledger.Recorded, ledger.Suppressed, ledger.AlreadyPresent})

	s.Deliver(commands, keyed("2", user, 21, key), keyed("3", other, 20, key), keyed("4", other, 3, "another key"))
	Equal(t, "parked, for another amount and another user", len(s.Parked()), 2)
	for _, item := range s.Parked() {
		Contains(t, item.Reason, key, "has granted 20 to user "+user)
	}

	s.Deliver(commands, strings.Replace(keyed("5", user, 20, key), support, events.RegistrationSource, 1))
	s.Deliver(topic, registered("6", user))
	Equal(t, "two sources' grants and the welcome bonus", balancesOf(s, user, other), []int64{90, 3})
	Equal(t, "the audit", audit(s, false), bonus.Audited{Accounts: 2, TotalBalance: 93})

	status, _ := spend(s, user, key, "5")
	Equal(t, "a spend under the same key", status, 200)
	Equal(t, "the balance after it", balance(s, user), 85)
}

func TestAnUnsoundKeyedGrantIsParked(t *testing.T) {
	s := start(t, takingFromSupport(keyedGrants))
	user := events.NewID()
	Equal(t, "the example", deliverExample(t, s, keyedGrants, commands, 2), ledger.Recorded)

	withKey := func(key string) string { return strings.Replace(keyed(key, user, 5, "KEY"), `"KEY"`, key, 1) }
	bad := []struct{ message, says string }{
		{keyed("1", user, 5, " "), "key is missing"},
		{withKey("null"), "key is missing"},
		{withKey("7"), "key"},
		{withKey(`"\u0000"`), "control character"},
		{keyed("2", user, 5, strings.Repeat("k", limits.IDBytes+1)), "the limit is 512"},
		{keyed("3", user, 0, "k"), "amount"},
		{keyed("4", user, 1_000_001, "k"), "amount"},
		{keyed("5", "ada", 5, "k"), "UUID"},
		{strings.Replace(keyed("6", user, 5, "k"), support, "/stranger", 1), "/stranger"},
		{command("7", user, 50), "not 1"},
	}
	for i, c := range bad {
		s.Deliver(commands, c.message)
		Contains(t, s.Parked()[i].Reason, c.says)
	}
	Equal(t, "grants", Number(t, s.DB, `SELECT count(*) FROM account_events`), 1)
}

func TestNoOtherContractLeavesAVersionToAnother(t *testing.T) {
	s := start(t, consumers(welcome, "members@2"))
	user := events.NewID()
	s.Deliver(topic, version3("1", user))
	Equal(t, "decisions", s.Decisions(welcome, user), decisions{ledger.UpdateRequired})
}
