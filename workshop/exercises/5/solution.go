//go:build exercise && solution

package main

import (
	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// contract has receipts of its own, but shares the old one's business key.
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
	Effect:        ledger.Handle(bonus.GrantWelcomeBonus),
}
