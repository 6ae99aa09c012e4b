package exercises

import (
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/internal/judge"
)

// SafeCommand checks exercise 4, with the participant's sender, message and
// handler: a grant is paid once for each user and occasion, however often it is sent.
func SafeCommand[T events.Data](command func(user string, amount int64, occasion string) T, handle Handler[T]) {
	sendIfChild(command)

	table := explore.SQL(`CREATE TABLE handled (key text PRIMARY KEY)`)
	send := func(bounds explore.Bounds, want judge.Balances, grants ...grant) func() check.Search {
		return func() check.Search {
			var facts []fact
			for i, g := range grants {
				facts = append(facts, g.fromNewSender(sentAt.AddDate(0, 0, i-len(grants)))) // one a day
			}
			s := delivering(handle, bounds, facts...)
			s.Migrate = bonusTables(table)
			s.Rule = want.InAccounts()
			return s
		}
	}

	welcome := grant{User: ann, Amount: 50, Occasion: "welcome"}
	ticket := grant{User: ann, Amount: 50, Occasion: "ticket 17"}
	bobsWelcome := grant{User: bob, Amount: 50, Occasion: "welcome"}
	many := []grant{welcome, bobsWelcome, ticket, {ann, 50, "ticket 18"}, {bob, 20, "ticket 17"}}
	annHas50 := judge.Balances{ann: 50}

	check.Exercise{
		Title:  "Exercise 4: make the command safe",
		Source: check.SourceOf(handle),
		Checks: []check.Check{{
			Name: "ann gets her welcome grant, and nothing goes wrong",
			Make: send(noFaults, annHas50, welcome),
		}, {
			Name: "the sender restarts, and sends that grant again the next day",
			Make: send(noFaults, annHas50, welcome, welcome),
		}, {
			Name: "support grants ann 50 more for ticket 17, and means it",
			Make: send(noFaults, judge.Balances{ann: 100}, welcome, ticket),
		}, {
			Name: "ann and bob each get a welcome grant",
			Make: send(noFaults, judge.Balances{ann: 50, bob: 50}, welcome, bobsWelcome),
		}, {
			Name: "two users get five grants, and all are sent again",
			Make: send(noFaults, judge.Balances{ann: 150, bob: 70}, slices.Repeat(many, 2)...),
		}, {
			Name: "ann spends her welcome grant, and it is sent again",
			Make: func() check.Search {
				s := send(noFaults, annHas50, welcome, welcome, ticket)()
				s.Migrate = bonusTables(table, annSpendsAtOnce)
				return s
			},
		}, {
			Name: "the bus delivers a grant again, perhaps 400 days later",
			Make: send(muchLater, annHas50, welcome),
		}, {
			Name: "the connection to the database breaks",
			Make: send(oneBreak, annHas50, welcome),
		}, {
			Name: "two consumers get one grant at the same time",
			Make: send(racingTwins, annHas50, welcome),
		}, {
			Name: "up to three things go wrong together",
			Make: send(upTo(3, anyFault...), annHas50, welcome),
		}, {
			Name: "the handler runs in the service's own transaction",
			Make: func() check.Search {
				s := send(alone(1), annHas50, welcome)()
				return onLedger(s, bare.OnCommand(ledger.ReadJSON[T], ledger.Handle(handle))...)
			},
		}},
	}.Main()
}
