package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// Command says: "give this user so many bonuses".
type Command = ledger.Message[events.BonusGrant]

// OnGrantCommand does as it is told. Two identical
// commands may both be meant, so it cannot drop one.
func OnGrantCommand(
	ctx context.Context, tx *sql.Tx, batch []Command,
) ([]Command, error) {
	// There is nothing to check: the command does
	// not say why the user should get the bonuses.

	return batch, Grant(ctx, tx, batch,
		func(m Command) int64 { return m.Data.Amount })
}
