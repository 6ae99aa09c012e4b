//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/workshop/exercises"
)

// seen dies with the process.
var seen = map[string]bool{}

func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	if seen[event.Data.UserID] {
		return false, nil
	}
	seen[event.Data.UserID] = true
	return exercises.Grant(ctx, tx, event, 50)
}
