//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle marks the user and grants in one transaction: both happen, or neither.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
