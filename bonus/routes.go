package bonus

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

func (o Options) addRoutes(s *service.Service) {
	r := routes{db: s.DB}
	shopToken := web.RequireEither(o.SpendToken, s.AdminToken)
	versionOf := func(e AccountEvent) int64 { return e.Version }
	member := func(ctx context.Context, user string) (ledger.Row, error) {
		return s.Ledger.Read(ctx, "members", user)
	}

	s.Routes.GET("/accounts/:user_id", web.JSON(http.StatusOK, r.account), forThePast(shopToken))
	s.Routes.GET("/accounts/:user_id/events", web.Paged(versionOf, r.history), shopToken)
	s.Routes.POST("/accounts/:user_id/spend", idempotency.Route(s.DB, "spend", readSpend, spend), shopToken)
	s.Routes.GET("/members/:user_id", web.ForUser(member), s.Token)
	s.Admin.POST("/audit", web.Job(s.Log, r.audit)) // in place of the usual one, which knows nothing of grants
	s.Admin.POST("/balances/rebuild", web.Job(s.Log, r.rebuild))
}

// statuses says how each error of the account's rules is answered.
var statuses = problem.Statuses{
	errNoAccount: http.StatusNotFound,
	errTooLow:    http.StatusConflict,
}

type routes struct{ db *sql.DB }

// account is the stored balance or, with ?at=TIME, what the events gave then.
func (r routes) account(ctx context.Context, c echo.Context) (Account, error) {
	user, err := web.UserID(c)
	if err != nil {
		return Account{}, err
	}
	at, asked, err := web.QueryTime(c, "at")
	if err != nil {
		return Account{}, err
	}
	if asked {
		account, err := accounts.LoadAt(ctx, r.db, user, at)
		return account, orNoAccount(err)
	}
	account, err := postgres.One[Account](ctx, r.db, `
		SELECT user_id, balance, version FROM balances WHERE user_id = $1`, user)
	return account, orNoAccount(err)
}

func (r routes) history(ctx context.Context, c echo.Context, window web.Window) ([]AccountEvent, error) {
	user, err := web.UserID(c)
	if err != nil {
		return nil, err
	}
	page, err := accounts.History(ctx, r.db, user, window.After, window.Limit)
	return page, orNoAccount(err)
}

func orNoAccount(err error) error {
	if errors.Is(err, sql.ErrNoRows) || errors.Is(err, eventstore.ErrNoStream) {
		return statuses.Answer(errNoAccount)
	}
	return err
}

// forThePast demands a token only with ?at=, from which the events could be worked out.
func forThePast(token echo.MiddlewareFunc) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if c.QueryParams().Has("at") {
				return token(next)(c)
			}
			return next(c)
		}
	}
}
