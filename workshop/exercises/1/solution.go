//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/workshop/exercises"
)

// handle marks the user and grants in one transaction: both happen, or neither.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	first, err := exercises.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if !first {
		return false, err
	}
	return exercises.Grant(ctx, tx, event, 50)
}
