//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle lets the update be the check. A second update waits for the first
// transaction, and then tests its WHERE again, on the row as that has left it.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}

	gotPlace, err := postgres.Changed(ctx, tx, `UPDATE campaign SET places = places - 1 WHERE places > 0`)
	if err != nil || !gotPlace {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
