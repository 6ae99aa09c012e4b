//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle grants 50 to each new user, while the campaign has places left.
// It passes every test with one consumer. Make it right for two.
//
// The table campaign (places int) has one row: how many places are left.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	// This drops a repeat, as in exercise 1.
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}

	places, err := postgres.One[int](ctx, tx, `SELECT places FROM campaign`)
	if err != nil || places <= 0 {
		return false, err
	}
	err = postgres.Exec(ctx, tx, `UPDATE campaign SET places = $1`, places-1)
	if err != nil {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
