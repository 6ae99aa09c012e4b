package bonus_test

import (
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
)

func TestAWelcomeCommandAndAWelcomeEventAreAProvenDoubleGrant(t *testing.T) {
	s := startGranting(t)
	a, b := events.NewID(), events.NewID()
	s.Deliver(commands, command("1", a, 50))
	s.Deliver(topic, registered("2", a), registered("3", b))
	s.Deliver(commands, command("4", b, 50))

	found := audit(s, true)
	Equal(t, "over-granted, in either order", found.OverGranted, 2)
	Equal(t, "suspect", found.Suspect, 0)
	Equal(t, "repaired", found.Repaired, 2)
	Equal(t, "afterwards", audit(s, false), bonus.Audited{Accounts: 2, TotalBalance: 100})
}

func TestAnAnnouncedUserGetsTheBonusAndNoNotice(t *testing.T) {
	r := newReceiver(t)
	announced, fresh := events.NewID(), events.NewID()
	s := start(t, bonus.Options{NoticeURL: r.URL, NoticeIdempotent: true})
	s.Deliver(topic,
		event("1", 2, `{"user_id":"`+announced+`","announced":true}`),
		event("2", 2, `{"user_id":"`+fresh+`","announced":"in May"}`),
	)
	awaitCalls(s)

	Equal(t, "calls", r.calls(), []string{"welcome-notice-" + fresh})
	Equal(t, "balances", balancesOf(s, announced, fresh), []int64{50, 50})
}
