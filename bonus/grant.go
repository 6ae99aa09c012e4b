package bonus

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// WelcomeBonus is what a new user gets.
const WelcomeBonus = 50

// AddGrant adds an amount to the account of the message's user, and names the
// message as its cause. It checks nothing: that is the handler's job.
func AddGrant[T events.Data](ctx context.Context, tx *sql.Tx, m ledger.Message[T], amount int64) error {
	return addGrant(ctx, tx, m.Data.Subject(), amount, Cause{Type: m.Type, Source: m.Source, ID: m.ID})
}

func addGrant(ctx context.Context, tx *sql.Tx, user string, amount int64, cause Cause) error {
	account, err := openAccount(ctx, tx, user)
	if err == nil {
		_, err = appendEvent(ctx, tx, account, account.grant(amount, cause))
	}
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}
