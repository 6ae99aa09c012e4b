package bonus

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// WelcomeBonus is what a new user gets.
const WelcomeBonus = 50

// AddGrant adds an amount to the account of the message's user, and names the
// message as its cause. It checks nothing: that is the handler's job.
func AddGrant[T events.Data](ctx context.Context, tx *sql.Tx, m ledger.Message[T], amount int64) error {
	return addGrant(ctx, tx, m.Data.Subject(), amount, Cause{Type: m.Type, Source: m.Source, ID: m.ID})
}

func addGrant(ctx context.Context, tx *sql.Tx, user string, amount int64, cause Cause) error {
	done, err := grantToNewAccount(ctx, tx, user, amount, cause)
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	if done {
		return nil
	}
	account, err := openAccount(ctx, tx, user)
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	if _, err := appendEvent(ctx, tx, account, account.grant(amount, cause)); err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}

// grantToNewAccount is the usual case in one statement. It does nothing if the
// user has a balance, or has events whose balance is missing.
func grantToNewAccount(ctx context.Context, tx *sql.Tx, user string, amount int64, cause Cause) (bool, error) {
	e := Account{}.grant(amount, cause)
	account := Account{}.apply(e)
	return postgres.Changed(ctx, tx, `
		WITH opened AS (
			INSERT INTO balances SELECT $1::uuid, $2::bigint, $3::bigint WHERE (`+latestVersion+`) = 0
			ON CONFLICT DO NOTHING RETURNING user_id, version
		)
		INSERT INTO account_events (user_id, version, type, amount, cause_type, cause_source, cause_id, cause_key)
		SELECT user_id, version, $4, $5, nullif($6, ''), nullif($7, ''), nullif($8, ''), nullif($9, '') FROM opened`,
		user, account.Balance, account.Version, e.Type, e.Amount, e.Cause.Type, e.Cause.Source, e.Cause.ID, e.Cause.Key)
}
