//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// register publishes inside the transaction, but a rollback does not reach the bus.
func register(ctx context.Context, db *sql.DB, b bus.Bus, event events.Envelope) error {
	return postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		if err := exercises.SaveUser(ctx, tx, event); err != nil {
			return err
		}
		return exercises.Publish(b, event)
	})
}
