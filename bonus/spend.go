package bonus

import (
	"context"
	"database/sql"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/web"
)

// spend takes an amount from an account, and tells the bus. Its events decide, and not the stored balance.
func spend(ctx context.Context, tx *sql.Tx, r idempotency.Request[int64]) (Account, error) {
	user, amount := r.ID, r.Body
	account, _, err := accounts.Update(ctx, tx, user, func(a Account) ([]AccountEvent, error) {
		return a.spend(amount, r.Key)
	})
	if err != nil {
		return Account{}, statuses.Answer(err)
	}
	return account, outbox.Send(ctx, tx, outbox.Message{
		Source:  events.BonusSource,
		Type:    events.BonusSpentType,
		Version: 1,
		Data:    events.BonusSpent{UserID: user, Amount: amount, Version: account.Version},
	})
}

// maxSpend is the largest whole number that every JSON reader holds exactly.
const maxSpend = 1<<53 - 1

// readSpend checks a request, and returns its amount.
func readSpend(c echo.Context) (int64, error) {
	if _, err := web.UserID(c); err != nil {
		return 0, err
	}
	type spendBody struct {
		Amount jsontext.Value `json:"amount"`
	}
	body, err := web.Body[spendBody](c)
	if err != nil {
		return 0, err
	}
	amount, err := strictjson.Whole("amount", body.Amount, maxSpend)
	if err != nil {
		return 0, problem.Invalid(err.Error())
	}
	return amount, nil
}
