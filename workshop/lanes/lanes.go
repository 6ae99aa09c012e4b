// Package lanes describes the four variants to the explorer.
package lanes

import (
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
)

const user = "00000000-0000-4000-8000-000000000001"

// Subject is the bonus service's own contract for a variant, given one new user.
// It has one guard at most, so that a result has one cause.
func Subject(v variant.Variant) explore.Subject {
	options := bonus.Options{Variant: v, ReceiptsOff: v != variant.CommandDedup}
	if !v.SendsCommand() {
		options.Consumers = []string{"welcome-bonus@1"}
	}
	d := options.Service()
	config := ledger.Config{Contracts: d.Contracts, Enabled: d.Enabled}

	return explore.Subject{
		Name:     string(v),
		Migrate:  explore.Migrations(d.Migrations),
		Messages: []*message.Message{sentBy(v)},
		Ledger:   func(*explore.Process) ledger.Config { return config },
		Rule: explore.Rule{
			Says: "the new user ends with a balance of 50",
			SQL:  `SELECT coalesce((SELECT balance FROM balances WHERE user_id = '` + user + `'), 0)`,
			Want: fmt.Sprint(bonus.WelcomeBonus),
		},
	}
}

// sentBy is the message that a variant sends for the user.
func sentBy(v variant.Variant) *message.Message {
	if v.SendsCommand() {
		command := events.BonusGrant{UserID: user, Amount: bonus.WelcomeBonus}
		return explore.Event(events.RegistrationSource, events.BonusGrantType, 1, command)
	}
	return explore.Event(events.RegistrationSource, events.UserRegisteredType, 2, events.UserRegistered{UserID: user})
}
