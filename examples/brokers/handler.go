package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// This is the handler of ../router/main.go, without the message that it publishes. It knows no broker.

const tables = `
	CREATE TABLE IF NOT EXISTS welcomed (user_id uuid PRIMARY KEY);
	CREATE TABLE IF NOT EXISTS grants (user_id uuid, amount int)`

// welcome grants 50 bonuses, unless the user has had them.
func welcome(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return postgres.Changed(ctx, tx, `INSERT INTO grants VALUES ($1, 50)`, m.Data.UserID)
}

var contract = ledger.Contract[events.UserRegistered]{
	Name:          "welcome@1",
	Owner:         "you",
	Sources:       []string{"/registration"},
	Type:          "user.registered",
	Readers:       ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2},
	ResultVersion: 1,
	Effect:        ledger.Handle(welcome),
}
