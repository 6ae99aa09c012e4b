//go:build exercise && solution

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// register commits the user and the event together, and never touches the bus.
func register(ctx context.Context, db *sql.DB, _ bus.Bus, event events.Envelope) error {
	return postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		if err := exercises.SaveUser(ctx, tx, event); err != nil {
			return err
		}
		return outbox.Add(ctx, tx, event)
	})
}
