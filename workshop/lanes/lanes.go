// Package lanes describes the four variants to the explorer.
package lanes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

const user = story.Ann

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
		Bounds: explore.Bounds{Time: time.Hour}, // the search ends by itself, and a busy laptop must get its verdict too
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

// Judge tells what the search of a variant has found. For one that holds, it plays the story that shows why.
func Judge(ctx context.Context, postgresURL string, v variant.Variant, result explore.Result) (judge.Report, error) {
	says := "ann registered"
	if v.SendsCommand() {
		says = "give ann 50"
	}
	c := judge.Case{Setting: story.Setting{Messages: []story.Message{{User: "ann", Says: says}}}}
	report := c.Of(result)
	if !report.Passed {
		return report, nil
	}
	if len(result.Story) > 0 { // of a replay
		report.Story = c.TellHeld(result.Story)
		return report, nil
	}

	stepper, err := explore.NewStepper(ctx, postgresURL, Subject(v))
	if err != nil {
		return report, err
	}
	report.Story, err = c.WhyItHolds(ctx, stepper)
	return report, errors.Join(err, stepper.Close())
}
