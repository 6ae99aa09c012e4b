//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// contract reads version 3 too. Its name is new, so it starts with no receipts.
var contract = ledger.Contract[events.UserRegistered]{
	Name:    "welcome-bonus@2",
	Owner:   "you",
	Sources: []string{events.RegistrationSource},
	Type:    events.UserRegisteredType,
	Readers: ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
		3: events.UserRegisteredV3,
	},
	ResultVersion: 2,
	Effect:        ledger.Handle(handle),
}

// handle is the answer to exercise 1. But the old contract never wrote to this
// table, so every user whom it has paid looks new.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
