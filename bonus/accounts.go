package bonus

import (
	"context"
	"database/sql"
	"errors"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/turns"
	"example.com/bonuslab/shared/web"
)

// accounts reads and writes the streams and their balances.
type accounts struct {
	db       *sql.DB
	spenders *turns.Turns // by user
}

// eventColumns fill an AccountEvent.
const eventColumns = `version, type, amount, at,
	coalesce(cause_type, ''), coalesce(cause_source, ''), coalesce(cause_id, ''),
	coalesce(cause_key, ''), coalesce(reverses, 0), coalesce(reason, '')`

func (a accounts) get(ctx context.Context, user string) (Account, error) {
	account, err := postgres.One[Account](ctx, a.db, `
		SELECT user_id, balance, version FROM balances WHERE user_id = $1`, user)
	if errors.Is(err, sql.ErrNoRows) {
		return Account{}, asProblem(noAccount(user))
	}
	return account, err
}

func (a accounts) history(ctx context.Context, c echo.Context, window web.Window) ([]AccountEvent, error) {
	user, err := web.UserID(c)
	if err != nil {
		return nil, err
	}
	stream, err := postgres.Select[AccountEvent](ctx, a.db, `
		SELECT `+eventColumns+` FROM account_events WHERE user_id = $1 AND version > $2 ORDER BY version LIMIT $3`,
		user, window.After, window.Limit)
	if err != nil {
		return nil, err
	}
	if len(stream) == 0 && window.After == 0 {
		return nil, asProblem(noAccount(user))
	}
	return stream, nil
}

// openAccount locks a user's account until the transaction ends, and returns
// it. A user who has none gets an empty one.
func openAccount(ctx context.Context, tx *sql.Tx, user string) (Account, error) {
	type locked struct {
		Account
		InStep bool // with the stream
	}
	found, err := postgres.One[locked](ctx, tx, `
		INSERT INTO balances AS b VALUES ($1, 0, 0)
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance
		RETURNING user_id, balance, version, version = (`+latestVersion+`) AS in_step`, user)
	if err != nil {
		return Account{}, err
	}
	if found.InStep {
		return found.Account, nil
	}
	// Either the row is wrong, or the statement read the stream before it got the lock.
	found.Version, err = postgres.One[int64](ctx, tx, latestVersion, user)
	return found.Account, err
}

const latestVersion = `SELECT coalesce(max(version), 0) FROM account_events WHERE user_id = $1`

// appendEvent adds a grant, a spend or a reversal to a locked account's stream,
// and stores and returns the account that results.
func appendEvent(ctx context.Context, tx *sql.Tx, account Account, e AccountEvent) (Account, error) {
	account = account.apply(e)
	err := postgres.Exec(ctx, tx, `
		WITH appended AS (
			INSERT INTO account_events (
				user_id, version, type, amount, cause_type, cause_source, cause_id, cause_key, reverses, reason)
			VALUES ($1, $2, $4, $5, nullif($6, ''), nullif($7, ''), nullif($8, ''), nullif($9, ''),
			        nullif($10::bigint, 0), nullif($11, ''))
		)
		UPDATE balances SET version = $2, balance = $3 WHERE user_id = $1`,
		account.UserID, account.Version, account.Balance,
		e.Type, e.Amount, e.Cause.Type, e.Cause.Source, e.Cause.ID, e.Cause.Key, e.Cause.Reverses, e.Cause.Reason)
	return account, err
}
