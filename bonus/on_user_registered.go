package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// Event says: "this user registered".
type Event = ledger.Message[events.UserRegistered]

// GrantWelcomeBonus decides what the fact is worth.
// A user registers once, so it can drop a second one.
func GrantWelcomeBonus(
	ctx context.Context, tx *sql.Tx, m Event,
) (bool, error) {
	// The insert is the check: it changes nothing
	// if the user is in the table already.
	first, err := postgres.Changed(ctx, tx, `
		INSERT INTO users_who_received_bonus
		VALUES ($1) ON CONFLICT DO NOTHING`,
		m.Data.UserID)
	if err != nil || !first {
		return false, err
	}

	return true, AddGrant(ctx, tx, m, WelcomeBonus)
}
