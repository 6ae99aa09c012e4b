//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// handle keeps a copy of each user's balance. Today the event that comes last
// wins. Make the newest one win, and return false, nil for an older one.
//
// You have a table: balance_copies (user_id uuid PRIMARY KEY, balance, version).
// In the statement, excluded is the row that could not be inserted.
func handle(ctx context.Context, tx *sql.Tx, event ledger.Message[exercises.BalanceChanged]) (copied bool, err error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO balance_copies VALUES ($1, $2, $3)
		ON CONFLICT (user_id) DO UPDATE
		SET balance = excluded.balance, version = excluded.version`,
		event.Data.UserID, event.Data.Balance, event.Data.Version)
}
