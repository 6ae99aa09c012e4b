package bonus

import (
	"context"
	"database/sql"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

// accounts reads and writes the streams and their balances.
type accounts struct{ db *sql.DB }

// eventColumns fill an AccountEvent.
const eventColumns = `version, type, amount, at, coalesce(cause_type, ''), coalesce(cause_source, ''), coalesce(cause_id, ''),
	coalesce(cause_key, ''), coalesce(reverses, 0), coalesce(reason, '')`

func (a accounts) get(ctx context.Context, user string) (Account, error) {
	account, err := postgres.One[Account](ctx, a.db, `SELECT user_id, balance, version FROM balances WHERE user_id = $1`, user)
	return account, orNoAccount(err, user)
}

func orNoAccount(err error, user string) error {
	return problem.IfNoRows(err, "user "+user+" has no account yet")
}

func (a accounts) history(ctx context.Context, c echo.Context, window web.Window) ([]AccountEvent, error) {
	user, err := web.UserID(c)
	if err != nil {
		return nil, err
	}
	stream, err := postgres.Select[AccountEvent](ctx, a.db, `
		SELECT `+eventColumns+` FROM account_events WHERE user_id = $1 AND version > $2 ORDER BY version LIMIT $3`,
		user, window.After, window.Limit)
	if err == nil && len(stream) == 0 && window.After == 0 {
		err = orNoAccount(sql.ErrNoRows, user)
	}
	return stream, err
}

// userEvent is an event with its account.
type userEvent struct {
	UserID string
	AccountEvent
}

// write appends spends or reversals, and stores the accounts that result. The
// caller holds the accounts' locks.
func write(ctx context.Context, tx *sql.Tx, appended []userEvent, results []Account) error {
	return postgres.Exec(ctx, tx, `
		WITH appended AS (
			INSERT INTO account_events (user_id, version, type, amount, cause_key, reverses, reason)
			SELECT user_id, version, type, amount, nullif(key, ''), nullif(reverses, 0), nullif(reason, '')
			FROM unnest($1::uuid[], $2::bigint[], $3::text[], $4::bigint[], $5::text[], $6::bigint[], $7::text[])
			     AS e (user_id, version, type, amount, key, reverses, reason)
		)
		INSERT INTO balances SELECT * FROM unnest($8::uuid[], $9::bigint[], $10::bigint[])
		ON CONFLICT (user_id) DO UPDATE SET balance = excluded.balance, version = excluded.version`,
		postgres.Array(appended, func(e userEvent) string { return e.UserID }),
		postgres.Array(appended, func(e userEvent) int64 { return e.Version }),
		postgres.Array(appended, func(e userEvent) string { return string(e.Type) }),
		postgres.Array(appended, func(e userEvent) int64 { return e.Amount }),
		postgres.Array(appended, func(e userEvent) string { return e.Cause.Key }),
		postgres.Array(appended, func(e userEvent) int64 { return e.Cause.Reverses }),
		postgres.Array(appended, func(e userEvent) string { return e.Cause.Reason }),
		postgres.Array(results, func(a Account) string { return a.UserID }),
		postgres.Array(results, func(a Account) int64 { return a.Balance }),
		postgres.Array(results, func(a Account) int64 { return a.Version }))
}
