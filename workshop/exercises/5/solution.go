//go:build exercise && solution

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

// handle has a guard for the past, and one for the future.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	// Whom the old contract has paid, the history knows.
	paid, err := postgres.One[bool](ctx, tx, `
		SELECT EXISTS (SELECT FROM account_events WHERE user_id = $1 AND cause_type = 'user.registered')`,
		event.Data.UserID)
	if err != nil || paid {
		return false, err
	}

	// Two consumers can both find nothing there. Only one can insert this row.
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, event.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
