//go:build exercise && !solution && !wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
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
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
