package bonus

import (
	"context"
	"database/sql"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/web"
)

// maxSpend is the largest whole number that every JSON reader holds exactly.
const maxSpend = 1<<53 - 1

// spend takes an amount from an account, one spender at a time.
func spend(ctx context.Context, tx *sql.Tx, user string, amount int64, key string) (Account, error) {
	account, err := postgres.One[Account](ctx, tx, `SELECT user_id, balance, version FROM balances WHERE user_id = $1 FOR UPDATE`, user)
	if err != nil {
		return Account{}, orNoAccount(err, user)
	}
	if account, err = withLatestVersion(ctx, tx, account); err != nil {
		return Account{}, err
	}
	spent, err := account.spend(amount, key)
	if err != nil {
		return Account{}, err
	}
	return appendEvent(ctx, tx, account, spent)
}

func (a accounts) postSpend(ctx context.Context, c echo.Context) (Account, error) {
	user, err := web.UserID(c)
	if err != nil {
		return Account{}, err
	}
	key, err := idempotency.FromHeader(c.Request().Header, "spend "+user)
	if err != nil {
		return Account{}, err
	}
	if key.Value == "" {
		return Account{}, problem.Invalid("spending needs an Idempotency-Key header, so that a retry does not spend twice")
	}
	body, err := web.Body[struct {
		Amount jsontext.Value `json:"amount"`
	}](c)
	if err != nil {
		return Account{}, err
	}
	amount, err := strictjson.Whole("amount", body.Amount, maxSpend)
	if err != nil {
		return Account{}, problem.Invalid(err.Error())
	}
	return idempotency.Once(ctx, a.db, key, amount, func(tx *sql.Tx) (Account, error) { return spend(ctx, tx, user, amount, key.Value) })
}
