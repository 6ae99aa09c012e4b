//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle lets the database subtract, so the count is right. But it still decides
// by a number that it has read earlier, and the count goes down to -1.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}

	places, err := postgres.One[int](ctx, tx, `SELECT places FROM campaign`)
	if err != nil || places <= 0 {
		return false, err
	}
	err = postgres.Exec(ctx, tx, `UPDATE campaign SET places = places - 1`)
	if err != nil {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
