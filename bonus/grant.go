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
	cause := Cause{Type: m.Type, Source: m.Source, ID: m.ID}
	return accounts.Append(ctx, tx, m.Data.Subject(), grant(amount, cause))
}
