//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// handle compares and writes in one statement. A late event and a repeat are
// alike to it: neither is newer than the copy, so neither changes anything.
func handle(ctx context.Context, tx *sql.Tx, event ledger.Message[exercises.BalanceChanged]) (copied bool, err error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO balance_copies VALUES ($1, $2, $3)
		ON CONFLICT (user_id) DO UPDATE
		SET balance = excluded.balance, version = excluded.version
		WHERE balance_copies.version < excluded.version`,
		event.Data.UserID, event.Data.Balance, event.Data.Version)
}
