package bonus

import (
	"context"
	"errors"
	"net/http"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/turns"
	"example.com/bonuslab/shared/web"
)

func (o Options) addRoutes(s *service.Service) {
	a := accounts{db: s.DB, spenders: &turns.Turns{}}
	shopToken := web.RequireEither(o.SpendToken, s.AdminToken)
	versionOf := func(e AccountEvent) int64 { return e.Version }
	member := func(ctx context.Context, user string) (ledger.Row, error) {
		return s.Ledger.Read(ctx, "members", user)
	}

	s.Routes.GET("/accounts/:user_id", web.ForUser(a.get))
	s.Routes.GET("/accounts/:user_id/events", web.Paged(versionOf, a.history), shopToken)
	s.Routes.POST("/accounts/:user_id/spend", web.JSON(http.StatusOK, a.postSpend), shopToken)
	s.Routes.GET("/members/:user_id", web.ForUser(member), s.Token)
	s.Admin.POST("/audit", web.Job(s.Log, a.audit))
	s.Admin.POST("/balances/rebuild", web.Job(s.Log, a.rebuild))
}

// statuses says how each error of the account's rules is answered.
var statuses = map[error]int{
	errNoAccount: http.StatusNotFound,
	errTooLow:    http.StatusConflict,
}

// asProblem turns those errors into answers, and leaves any other.
func asProblem(err error) error {
	for refusal, status := range statuses {
		if errors.Is(err, refusal) {
			return problem.New(status, err.Error())
		}
	}
	return err
}
