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
	if err == nil && !done {
		err = grantToAnyAccount(ctx, tx, user, amount, cause)
	}
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}

func grantToAnyAccount(ctx context.Context, tx *sql.Tx, user string, amount int64, cause Cause) error {
	account, err := openAccount(ctx, tx, user)
	if err == nil {
		_, err = appendEvent(ctx, tx, account, account.grant(amount, cause))
	}
	return err
}

// grantToNewAccount is the usual case in one statement. It does nothing if the user has an account.
func grantToNewAccount(ctx context.Context, tx *sql.Tx, user string, amount int64, cause Cause) (bool, error) {
	return postgres.Changed(ctx, tx, `
		WITH opened AS (
			INSERT INTO balances SELECT $1::uuid, $2::bigint, 1 WHERE (`+latestVersion+`) = 0
			ON CONFLICT DO NOTHING RETURNING user_id
		)
		INSERT INTO account_events (user_id, version, type, amount, cause_type, cause_source, cause_id, cause_key)
		SELECT user_id, 1, 'granted', $2, nullif($3, ''), nullif($4, ''), nullif($5, ''), nullif($6, '') FROM opened`,
		user, amount, cause.Type, cause.Source, cause.ID, cause.Key)
}
