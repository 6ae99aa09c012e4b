package bonus_test

import (
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

func TestAnUnguardedVariantShowsItsDoubleGrantAndRefusesReplayAndRewind(t *testing.T) {
	s := start(t, bonus.Options{Variant: variant.EventNaive})
	user := events.NewID()
	s.Deliver(topic, registered("1", user), registered("1", user))
	Equal(t, "decisions", s.Decisions(welcome, user), decisions{ledger.Recorded, ledger.Recorded})
	Contains(t, s.Log(), "this variant is unsafe")

	_, err := tryReplay(t, s, ledger.Replay{Consumer: welcome, All: true})
	Refused(t, err, "checks no receipts")
	_, err = tryRewind(t, s)
	Refused(t, err, "checks no receipts")

	stream := servicetest.Get[web.Page[bonus.AccountEvent]](s, "/accounts/"+user+"/events?limit=1&after=1")
	Equal(t, "the second grant's cause", stream.Items[0].Cause, bonus.Cause{Source: "/registration", ID: "1"})
}

func TestTheCommandContractReadsItsExample(t *testing.T) {
	s := start(t, bonus.Options{Variant: variant.CommandDedup})
	Equal(t, "the decision", deliverExample(t, s, "grant-command@1", commands, 1), ledger.Recorded)
}

func TestEachUnsafeTwinEqualsItsPlainHandler(t *testing.T) {
	t.Parallel()
	t.Run("command", func(t *testing.T) {
		compareTwins(t, bonus.Options{Variant: variant.Command}, commands, ledger.Recorded)
	})
	t.Run("command-dedup", func(t *testing.T) {
		compareTwins(t, bonus.Options{Variant: variant.CommandDedup}, commands, ledger.Suppressed)
	})
	t.Run("event-naive", func(t *testing.T) {
		compareTwins(t, bonus.Options{Variant: variant.EventNaive}, topic, ledger.Recorded)
	})
}
