package referrals

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

var usersV1 = ledger.Contract[events.UserRegistered]{
	Name:    "referrals@1",
	Owner:   "the referrals team",
	Sources: []string{events.RegistrationSource},
	Type:    events.UserRegisteredType,
	Readers: ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
	},
	ResultVersion: 1,
	Effect:        ledger.Handle(onUserRegistered),
}

var firstSpendV1 = ledger.Contract[events.BonusSpent]{
	Name:          "first-spend@1",
	Owner:         "the referrals team",
	Sources:       []string{events.BonusSource},
	Type:          events.BonusSpentType,
	Readers:       ledger.Readers[events.BonusSpent]{1: events.BonusSpentV1},
	ResultVersion: 1,
	Effect:        ledger.Handle(onBonusSpent),
}
