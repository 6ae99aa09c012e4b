package bonus_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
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

func TestNoScheduleSpendsTheWelcomeBonusTwice(t *testing.T) {
	t.Parallel()
	user := events.NewID()
	registered := explore.Event(events.RegistrationSource, topic, 2, events.UserRegistered{UserID: user})
	subject := explore.Service(bonus.Options{}.Service(), registered)
	for _, key := range []string{"a", "b"} {
		subject.Requests = append(subject.Requests, explore.Request{
			Path:   "/accounts/" + user + "/spend",
			Header: http.Header{"Idempotency-Key": {key}},
			Body:   `{"amount": 50}`,
		})
	}

	var spends atomic.Int64
	subject.Bounds = explore.Bounds{Faults: 1}
	subject.Rule = explore.Rule{
		Says: "at most one request is told that it has spent, and the balance agrees",
		Want: "50 true",
		Go: func(ctx context.Context, s explore.State) (string, error) {
			told, err := postgres.One[int64](ctx, s.DB, `SELECT count(DISTINCT request) FROM explore.answers WHERE status = 200`)
			if err != nil {
				return "", err
			}
			spends.Add(told)
			balance, err := postgres.One[int64](ctx, s.DB, `SELECT balance FROM balances`)
			return fmt.Sprint(balance+50*told, told <= 1), err
		},
	}
	explore.Test(t, subject)
	if spends.Load() == 0 {
		t.Error("no schedule has spent anything")
	}
}
