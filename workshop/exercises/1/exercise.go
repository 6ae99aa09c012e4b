//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

// handle runs once for each delivery, in a transaction. Today it grants every
// time. Make it grant once for each user, and return false, nil for a repeat.
// Do not commit: the service does that when you return.
//
// You have a table: users_who_received_bonus (user_id uuid PRIMARY KEY).
// This runs SQL, and says whether a row was inserted:
//
//	inserted, err := postgres.Changed(ctx, tx, `… $1 …`, event.Data.UserID)
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	return true, bonus.AddGrant(ctx, tx, event, 50)
}

var _ = postgres.Changed // keeps the import until you use it
