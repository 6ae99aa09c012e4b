package bonus_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

func TestTheSpendTokenOpensSpendingAndAnAccountsEventsAndNothingElse(t *testing.T) {
	t.Parallel()
	s, user := servicetest.New(t), events.NewID()
	s.Start(with(bonus.Options{SpendToken: "the-shop\n"}))
	s.CheckRoutes("GET /accounts/:user_id")
	s.Deliver(topic, registered("1", user))
	opened := map[string]int{}
	for _, route := range regexp.MustCompile(`msg=route method=(GET|POST) path=(\S+)`).FindAllStringSubmatch(s.Log(), -1) {
		ask := func(token string) int {
			status, _ := s.Do(route[1], strings.Replace(route[2], ":user_id", user, 1), `{"amount":10}`, "Authorization: Bearer "+token, "Idempotency-Key: 1")
			return status
		}
		if status := ask("the-shop"); status != ask("wrong") {
			opened[route[2]] = status
		}
	}
	Equal(t, "what it opens", opened, map[string]int{"/accounts/:user_id/spend": 200, "/accounts/:user_id/events": 200})
	status, _ := spend(s, user, "2", "10")
	Equal(t, "the admin token still spends", []int64{int64(status), balance(s, user)}, []int64{200, 30})

	s.Adjust = func(config *service.Config) { config.AdminToken = "" }
	s.Start(with(bonus.Options{SpendToken: "the-shop"}))
	for token, want := range map[string]int{"the-shop": http.StatusOK, "": http.StatusUnauthorized} {
		status, _ := s.Do("GET", "/accounts/"+user+"/events", "", "Authorization: Bearer "+token)
		Equal(t, "without an admin token, the token "+token, status, want)
	}
}
