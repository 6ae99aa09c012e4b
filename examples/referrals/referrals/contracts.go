package referrals

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

func (o Options) contracts() []ledger.Consumer {
	return []ledger.Consumer{
		ledger.Contract[events.UserRegistered]{
			Name: "referrals@1", Owner: "the referrals team", ResultVersion: 1,
			Type: events.UserRegisteredType, Sources: []string{events.RegistrationSource},
			Readers: ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2},
			Effect:  ledger.Handle(onUserRegistered),
		},
		ledger.Contract[events.BonusSpent]{
			Name: "first-spend@1", Owner: "the referrals team", ResultVersion: 1,
			Type: events.BonusSpentType, Sources: []string{events.BonusSource},
			Readers: ledger.Readers[events.BonusSpent]{1: events.BonusSpentV1},
			Effect:  ledger.Handle(onBonusSpent),
		},
	}
}
