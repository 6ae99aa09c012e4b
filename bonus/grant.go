package bonus

import (
	"context"
	"database/sql"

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
	granted := grant(amount, cause)
	// Either call appends the event to the account's stream, and writes its row in balances.
	begun, err := accounts.TryBegin(ctx, tx, user, granted) // most grants open an account
	if err != nil || begun {
		return err
	}
	_, _, err = accounts.Update(ctx, tx, user, func(Account) ([]AccountEvent, error) {
		return []AccountEvent{granted}, nil
	})
	return err
}
