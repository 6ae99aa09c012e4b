//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// register saves the user, and then publishes. Make it so that a user exists
// if and only if the event gets out.
//
// outbox.Add(ctx, tx, event), from example.com/bonuslab/shared/outbox, stores
// an event in a table. The service's forwarder publishes what it finds there.
func register(ctx context.Context, db *sql.DB, b bus.Bus, event events.Envelope) error {
	err := postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		return exercises.SaveUser(ctx, tx, event)
	})
	if err != nil {
		return err
	}
	return exercises.Publish(b, event)
}
