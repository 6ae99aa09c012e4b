package bonus_test

import (
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
)

func TestOnlyAReplayNotifiesOldUsers(t *testing.T) {
	r := newReceiver(t)
	old, lost := events.NewID(), events.NewID()
	s := start(t, bonus.Options{})
	s.Deliver(topic, registered("1", old))
	s.Start(with(bonus.Options{
		Consumers: []string{"welcome-bonus@1", "members@2", notice},
		NoticeURL: r.URL, NoticeIdempotent: true,
	}))

	s.Rewind()
	s.Deliver(topic, registered("1", old), registered("2", lost))
	awaitCalls(s)
	Equal(t, "calls", r.calls(), []string{"welcome-notice-" + lost})
	Equal(t, "the old user's notice", s.Decisions(notice, old), decisions{ledger.Suppressed, ledger.Suppressed})
	Contains(t, s.Evidence(notice, old)[0].Reason, "a replay would send it")
	Equal(t, "a new projection", s.Decisions("members@2", old), decisions{ledger.Recorded, ledger.Suppressed})

	Equal(t, "a replay", s.Replay(ledger.Replay{Consumer: notice, All: true}),
		counts{ledger.Recorded: 1, ledger.Suppressed: 1})
	awaitCalls(s)
	Equal(t, "calls", r.calls(), []string{"welcome-notice-" + lost, "welcome-notice-" + old})

	s.Deliver(topic, registered("1", old))
	evidence := s.Evidence(notice, old)
	Contains(t, evidence[len(evidence)-1].Reason, "a receipt for this source and id exists")
}
