package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func ledgerStories() []Scenario {
	event := []Cast{withLedger("event")}
	return []Scenario{{
		Name:    "controlled-replay",
		Summary: `After an outage, someone says "just replay the events".`,
		Lesson: "A replay passes the same checks as any delivery. " +
			"The evidence tells a duplicate, a resend and a replay apart.",
		Users: 1,
		Story: event,
		Steps: []Step{
			step("A user registers, and the bus delivers twice.",
				under(stack.Bonus, process.LoseAck, register), settle),
			step("An operator resends the event.",
				resendEach, settle),
			step("Another replays it: first as a dry run, then for real.",
				replayAll(welcome, true), replayAll(welcome, false)),
			step("The evidence has a row for each delivery.",
				showEvidence(welcome), showBalances),
		},
	}, {
		Name:    "unknown-schema",
		Summary: "A sender moves to schema version 3 before the consumer does.",
		Lesson:  "Nothing was guessed and nothing was lost. The new contract has new receipts, but the same business key.",
		Users:   2,
		Story:   event,
		Steps: []Step{
			step("One user registers as usual.",
				register, settle),
			step("Another arrives in version 3, and is parked: set aside, with its bytes kept.",
				sendVersion3, settle, showParked, showBalances),
			step("Bonus is deployed with a contract that reads version 3.",
				enable("welcome-bonus@2")),
			step("All history is replayed into it.",
				replayAll("welcome-bonus@2", false), showParked, showBalances),
		},
	}, projectionStory(), externalStory()}
}

// version3 is user.registered as a newer sender would write it.
type version3 struct {
	Member struct {
		ID string `json:"id"`
	} `json:"member"`
}

// Subject is the user.
func (v version3) Subject() string { return v.Member.ID }

func sendVersion3(p *Play, _ context.Context) error {
	p.Users = append(p.Users, events.NewID())
	var data version3
	data.Member.ID = p.lastUser()
	return p.SendNew(events.UserRegisteredType, 3, data)
}

func showEvidence(consumer string) action {
	return func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Bonus, "evidence --user")
		all, err := p.Evidence(ctx, p.lastUser())
		if err != nil {
			return err
		}

		for _, e := range all {
			cause := ""
			if e.Operation != nil {
				cause = fmt.Sprintf(" (%s by %s)", e.Operation.Kind, e.Operation.By)
			}
			if e.Consumer == consumer {
				p.answer(fmt.Sprintf("%s%s: %s", e.DeliveryKind, cause, e.Decision))
			}
		}
		return nil
	}
}
