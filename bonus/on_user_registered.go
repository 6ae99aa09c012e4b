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

// OnUserRegistered decides what the fact is worth.
// A user registers once, so it can drop a second one.
func OnUserRegistered(
	ctx context.Context, tx *sql.Tx, batch []Event,
) ([]Event, error) {
	// The insert is the check: it returns only the
	// users who were not in the table.
	newUsers, err := postgres.Select[string](ctx, tx, `
		INSERT INTO users_who_received_bonus
		SELECT unnest($1::uuid[]) ORDER BY 1
		ON CONFLICT DO NOTHING
		RETURNING user_id`,
		postgres.List(ledger.Subjects(batch)))
	if err != nil {
		return nil, err
	}
	batch = ledger.FirstFor(newUsers, batch)

	return batch, Grant(ctx, tx, batch,
		func(Event) int64 { return WelcomeBonus })
}
