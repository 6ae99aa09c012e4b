package bonus_test

import (
	"net/http"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
)

func TestEachSpendIsPublishedOnceAndARefusedOneIsNot(t *testing.T) {
	s, user := start(t, bonus.Options{}), events.NewID()
	s.Deliver(topic, registered("1", user))
	for _, spend := range []struct {
		key, body string
		status    int
	}{{"a", `{"amount":10}`, http.StatusOK}, {"a", `{"amount":10}`, http.StatusOK}, {"b", `{"amount":41}`, http.StatusConflict}, {"c", `{"amount":5}`, http.StatusOK}} {
		status, answer := s.Do(http.MethodPost, "/accounts/"+user+"/spend", spend.body, "Authorization: Bearer "+s.Token, "Idempotency-Key: "+spend.key)
		Equal(t, answer, status, spend.status)
	}
	var spent []events.BonusSpent
	for _, e := range s.Sent(events.BonusSpentType) {
		Equal(t, "source, subject", []string{e.Source, e.Subject}, []string{"/bonus", user})
		spent = append(spent, Must(events.BonusSpentV1(e.Data))(t))
	}
	Equal(t, "the events", spent, []events.BonusSpent{{UserID: user, Amount: 10, Version: 2}, {UserID: user, Amount: 5, Version: 3}})
	Equal(t, "on the bus", Must(s.Bus.Progress(t.Context(), "a reader", events.BonusSpentType))(t).Head, 2)
}
