// Package bare makes contracts with no receipts, so that only the handler guards.
package bare

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// OnEvent is a contract for user.registered.
func OnEvent(effect ledger.Effect[events.UserRegistered]) []ledger.Consumer {
	readers := ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2}
	return contract("welcome-bonus@1", events.UserRegisteredType, readers, effect)
}

// OnCommand is a contract for bonus.grant.
func OnCommand[T events.Data](read func([]byte) (T, error), effect ledger.Effect[T]) []ledger.Consumer {
	return contract("grant-command@1", events.BonusGrantType, ledger.Readers[T]{1: read}, effect)
}

func contract[T events.Data](
	name, eventType string, readers ledger.Readers[T], effect ledger.Effect[T],
) []ledger.Consumer {
	return []ledger.Consumer{ledger.Contract[T]{
		Name:          name,
		Owner:         "the workshop",
		Sources:       []string{events.RegistrationSource},
		Type:          eventType,
		Readers:       readers,
		ResultVersion: 1,
		Effect:        effect,
		Unguarded:     true,
	}}
}
