//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// handle takes only the next version. One that comes early is dropped and acked,
// so it never comes again, and the copy is stuck.
func handle(ctx context.Context, tx *sql.Tx, event ledger.Message[exercises.BalanceChanged]) (copied bool, err error) {
	change := event.Data
	if change.Version == 1 {
		return postgres.Changed(ctx, tx,
			`INSERT INTO balance_copies VALUES ($1, $2, 1) ON CONFLICT DO NOTHING`, change.UserID, change.Balance)
	}
	return postgres.Changed(ctx, tx,
		`UPDATE balance_copies SET balance = $2, version = $3 WHERE user_id = $1 AND version + 1 = $3`,
		change.UserID, change.Balance, change.Version)
}
