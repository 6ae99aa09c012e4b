package exercises

import (
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/bare"
)

// SafeCommand checks exercise 4, with the participant's sender, message and
// handler: a grant is paid once for each user and occasion, however often it is sent.
func SafeCommand[T events.Data](command func(user string, amount int64, occasion string) T, handle Handler[T]) {
	sendIfChild(command)

	table := explore.SQL(`CREATE TABLE handled (key text PRIMARY KEY)`)
	send := func(bounds explore.Bounds, want check.Balances, grants ...grant) func() explore.Subject {
		return func() explore.Subject {
			var messages []*message.Message
			for i, g := range grants {
				messages = append(messages, sentDaysAgo(1+len(grants)-i, g.fromNewSender()))
			}
			return explore.Subject{
				Migrate:  bonusTables(table),
				Handler:  plain(handle),
				Messages: messages,
				Rule:     balances(want),
				Bounds:   bounds,
			}
		}
	}

	welcome := grant{User: ann, Amount: 50, Occasion: "welcome"}
	ticket := grant{User: ann, Amount: 50, Occasion: "ticket 17"}
	many := []grant{welcome, {bob, 50, "welcome"}, ticket, {ann, 50, "ticket 18"}, {bob, 20, "ticket 17"}}

	check.Exercise{
		Title:  "Exercise 4: make the command safe",
		Source: check.SourceOf(handle),
		Searches: []check.Search{{
			Name:    "ann gets her welcome grant, and nothing goes wrong",
			Subject: send(noFaults, check.Balances{ann: 50}, welcome),
		}, {
			Name:    "the sender restarts, and sends that grant again the next day, under a new id",
			Subject: send(noFaults, check.Balances{ann: 50}, welcome, welcome),
		}, {
			Name:    "support grants ann 50 more for ticket 17, and means it",
			Subject: send(noFaults, check.Balances{ann: 100}, welcome, ticket),
		}, {
			Name:    "two users get five grants, and all are sent again",
			Subject: send(noFaults, check.Balances{ann: 150, bob: 70}, slices.Repeat(many, 2)...),
		}, {
			Name: "ann has spent her welcome grant; it is sent again, and so is a new one",
			Subject: func() explore.Subject {
				s := send(oneRepeat, check.Balances{ann: 50}, welcome, ticket)()
				s.Migrate = bonusTables(table, handled(handle, welcome.fromNewSender()), spentAll(ann))
				return s
			},
		}, {
			Name:    "two consumers get one grant at the same time, and may crash",
			Subject: send(upTo(3, anyFault...), check.Balances{ann: 50}, welcome),
		}, {
			Name: "the handler runs in the service's own transaction",
			Subject: func() explore.Subject {
				s := send(alone(1), check.Balances{ann: 50}, welcome)()
				return onLedger(s, bare.OnCommand(ledger.ReadJSON[T], ledger.Handle(handle))...)
			},
		}},
	}.Main()
}
