package bonus_test

import (
	"net/http"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
)

func TestEachSpendIsPublishedOnceAndARefusedOneIsNot(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	for _, c := range []struct {
		key, amount string
		status      int
	}{
		{"a", "10", http.StatusOK},
		{"a", "10", http.StatusOK},
		{"b", "41", http.StatusConflict},
		{"c", "5", http.StatusOK},
	} {
		status, answer := spend(s, user, c.key, c.amount)
		Equal(t, answer, status, c.status)
	}

	var spent []events.BonusSpent
	for _, e := range s.Sent(events.BonusSpentType) {
		Equal(t, "the source", e.Source, "/bonus")
		Equal(t, "the subject", e.Subject, user)
		spent = append(spent, Must(events.BonusSpentV1(e.Data))(t))
	}
	Equal(t, "the events", spent, []events.BonusSpent{
		{UserID: user, Amount: 10, Version: 2},
		{UserID: user, Amount: 5, Version: 3},
	})
	Equal(t, "on the bus", Must(s.Bus.Progress(t.Context(), "a reader", events.BonusSpentType))(t).Head, 2)
}
