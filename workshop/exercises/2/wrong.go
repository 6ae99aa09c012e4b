//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle locks the row that it finds. For a new user it finds none, and locks nothing.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	known, err := postgres.Changed(ctx, tx,
		`SELECT FROM users_who_received_bonus WHERE user_id = $1 FOR UPDATE`, event.Data.UserID)
	if known || err != nil {
		return false, err
	}
	_, err = postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
