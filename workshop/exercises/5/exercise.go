//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// contract replaces welcome-bonus@1, and all history is replayed into it.
// Version 3 has the data {"member": {"id": "…"}}; shared/events has its reader.
var contract = ledger.Contract[events.UserRegistered]{
	Name:    "welcome-bonus@2",
	Owner:   "you",
	Sources: []string{events.RegistrationSource},
	Type:    events.UserRegisteredType,
	Readers: ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
	},
	ResultVersion: 2,
	Effect:        ledger.Handle(handle),
}

// handle is called only for a message that this contract has no receipt for.
// Make it grant to each user who has not had a welcome bonus, and to no other.
//
// Beside users_who_received_bonus from exercise 1, you have every account's history:
//
//	account_events (user_id, version, type, amount, cause_type, cause_id, …)
//
// type is 'granted' or 'spent'. A grant's cause is the message that led to it.
// This runs a query, and returns its one value:
//
//	found, err := postgres.One[bool](ctx, tx, `SELECT EXISTS (… $1 …)`, event.Data.UserID)
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	return true, bonus.AddGrant(ctx, tx, event, 50)
}

var _ = postgres.One[bool] // keeps the import until you use it
