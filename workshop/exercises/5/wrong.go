//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// contract trusts its receipts, but a new contract has none for old users.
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

// handle is called only for a message that this contract has no receipt for.
func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (granted bool, err error) {
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
