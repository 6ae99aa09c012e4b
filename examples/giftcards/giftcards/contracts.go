package giftcards

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

var usersV1 = ledger.Contract[events.UserRegistered]{
	Name:    "giftcards@1",
	Owner:   "the giftcards team",
	Sources: []string{events.RegistrationSource},
	Type:    events.UserRegisteredType,
	Readers: ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
	},
	ResultVersion: 1,
	Effect:        ledger.Handle(onUserRegistered),
}

var expiryV1 = ledger.Contract[CardDue]{
	Name:          "expiry@1",
	Owner:         "the giftcards team",
	Sources:       []string{source},
	Type:          dueType,
	Readers:       ledger.Readers[CardDue]{1: ledger.ReadJSON[CardDue]},
	ResultVersion: 1,
	Effect:        ledger.Handle(onCardDue),
}
