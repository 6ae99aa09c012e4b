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

var loggedRoute = regexp.MustCompile(`msg=route method=(GET|POST) path=(\S+)`)

// openedBy asks every route. Where the token gets another status than a wrong one does, it returns that status.
func openedBy(s *servicetest.Service, token, user string) map[string]int {
	opened := map[string]int{}
	for _, route := range loggedRoute.FindAllStringSubmatch(s.Log(), -1) {
		method := route[1]
		pattern := route[2]
		path := strings.Replace(pattern, ":user_id", user, 1)
		ask := func(token string) int {
			status, _ := s.Do(method, path, `{"amount":10}`, "Authorization: Bearer "+token, "Idempotency-Key: 1")
			return status
		}
		status := ask(token)
		if status != ask("wrong") {
			opened[pattern] = status
		}
	}
	return opened
}

func TestTheSpendTokenOpensSpendingAndAnAccountsEventsAndNothingElse(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	user := events.NewID()
	s.Start(with(bonus.Options{SpendToken: "the-shop\n"}))
	s.CheckRoutes("GET /accounts/:user_id")
	s.Deliver(topic, registered("1", user))

	Equal(t, "what it opens", openedBy(s, "the-shop", user),
		map[string]int{"/accounts/:user_id/spend": 200, "/accounts/:user_id/events": 200})

	status, _ := spend(s, user, "2", "10")
	Equal(t, "the admin token still spends", status, 200)
	Equal(t, "the balance", balance(s, user), 30)

	s.Adjust = func(config *service.Config) { config.AdminToken = "" }
	s.Start(with(bonus.Options{SpendToken: "the-shop"}))
	for token, want := range map[string]int{"the-shop": http.StatusOK, "": http.StatusUnauthorized} {
		status, _ := s.Do("GET", "/accounts/"+user+"/events", "", "Authorization: Bearer "+token)
		Equal(t, "without an admin token, the token "+token, status, want)
	}
}
