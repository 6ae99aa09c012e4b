package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// Command says: "give this user so many bonuses".
type Command = ledger.Message[events.BonusGrant]

// GrantAsTold does as it is told. Two identical
// commands may both be meant, so it cannot drop one.
func GrantAsTold(
	ctx context.Context, tx *sql.Tx, m Command,
) (bool, error) {
	// There is nothing to check: the command does
	// not say why the user should get the bonuses.

	return true, AddGrant(ctx, tx, m, m.Data.Amount)
}
