package bonus

import (
	"context"
	"database/sql"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/turns"
	"example.com/bonuslab/shared/web"
)

// spend takes an amount from an account, one spender at a time, and tells the bus.
func spend(ctx context.Context, tx *sql.Tx, user string, amount int64, key string) (Account, error) {
	account, err := lockAndFold(ctx, tx, user)
	if err != nil {
		return Account{}, err
	}
	spent, err := account.spend(amount, key)
	if err != nil {
		return Account{}, err
	}
	account, err = appendEvent(ctx, tx, account, spent)
	if err != nil {
		return Account{}, err
	}
	return account, outbox.Send(ctx, tx, outbox.Message{
		Source:  events.BonusSource,
		Type:    events.BonusSpentType,
		Version: 1,
		Data:    events.BonusSpent{UserID: user, Amount: amount, Version: account.Version},
	})
}

// fold is Account.apply over the stream of the user $1, in SQL.
const fold = `SELECT user_id, sum(CASE type WHEN 'granted' THEN amount ELSE -amount END), max(version)
	FROM account_events WHERE user_id = $1 GROUP BY user_id`

// lockAndFold returns the account as its stream has it. The stored balance is only a copy, and may be wrong.
func lockAndFold(ctx context.Context, tx *sql.Tx, user string) (Account, error) {
	// This locks the account's row, and makes it anew if it was lost.
	exists, err := postgres.Changed(ctx, tx, `
		INSERT INTO balances AS b `+fold+`
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance`, user)
	if err != nil {
		return Account{}, err
	}
	if !exists {
		return Account{}, noAccount(user)
	}
	return postgres.One[Account](ctx, tx, fold, user) // now that nobody can add to it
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
	amount, err := readAmount(c)
	if err != nil {
		return Account{}, err
	}
	return turns.Take(ctx, a.spenders, user, func(ctx context.Context) (Account, error) {
		return idempotency.Once(ctx, a.db, key, amount, func(tx *sql.Tx) (Account, error) {
			account, err := spend(ctx, tx, user, amount, key.Value)
			return account, asProblem(err) // a refusal is an answer too, and is stored under the key
		})
	})
}

// maxSpend is the largest whole number that every JSON reader holds exactly.
const maxSpend = 1<<53 - 1

func readAmount(c echo.Context) (int64, error) {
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
