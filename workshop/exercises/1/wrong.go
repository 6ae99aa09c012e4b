//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
)

// seen dies with the process.
var seen = map[string]bool{}

func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	if seen[event.Data.UserID] {
		return false, nil
	}
	seen[event.Data.UserID] = true
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
