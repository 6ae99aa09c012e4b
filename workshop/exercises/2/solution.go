//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle lets the insert be the check. A second insert waits for the first
// transaction, and then finds that it has nothing to do.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	won, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !won {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
