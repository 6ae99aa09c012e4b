package bonus_test

import (
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
)

// Both versions of both contracts run side by side, as they do half-way through an upgrade.
func TestNoScheduleBreaksTheContracts(t *testing.T) {
	t.Parallel()
	data := events.UserRegistered{UserID: events.NewID(), ReferralCode: new("SPRING")}
	registered := explore.Event(events.RegistrationSource, topic, 2, data)
	for name, options := range map[string]bonus.Options{
		"plain handlers":   {},
		"without receipts": {ReceiptsOff: true},
		"batch twins":      {Batch: true},
	} {
		t.Run(name, func(t *testing.T) {
			options.Consumers = []string{"welcome-bonus@1", "welcome-bonus@2", "members@1", "members@2"}
			d := options.Service()
			config := ledger.Config{Contracts: d.Contracts, Enabled: d.Enabled}
			explore.Test(t, explore.Subject{
				Migrate:  d.Migrate,
				Ledger:   func(*explore.Process) ledger.Config { return config },
				Messages: []*message.Message{registered},
				Rule: explore.Rule{Want: "50, 1, 1, 1", SQL: `
					SELECT (SELECT sum(balance) FROM balances), (SELECT count(*) FROM account_events),
					       (SELECT count(*) FROM members_v1), (SELECT count(*) FROM members_v2)`},
				Bounds: explore.Bounds{Faults: 2},
			})
		})
	}
}
