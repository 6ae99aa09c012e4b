package bonus

import (
	_ "embed"

	"example.com/bonuslab/shared/eventstore"
)

// accounts keeps each user's events, and beside them the balance that they give.
var accounts = eventstore.Streams[Account, AccountEvent]{
	Table:  "account_events",
	States: "balances",
	Key:    "user_id",
	Types:  []eventstore.Type{Granted, Spent, Reversed},
	Apply:  Account.apply,
	Rules:  accountRules,
}

// Snapshots count only while this file stays the same.
//
//go:embed account.go
var accountRules string
