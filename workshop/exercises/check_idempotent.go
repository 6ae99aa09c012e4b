package exercises

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Idempotent checks exercise 1: each user who registers gets 50, once.
func Idempotent(handle Handler[events.UserRegistered]) {
	contracts := bare.OnEvent(ledger.Handle(handle))
	register := func(bounds explore.Bounds, users ...string) func() explore.Subject {
		want := check.Balances{}
		for _, user := range users {
			want[user] = 50
		}
		return func() explore.Subject {
			return explore.Subject{
				Migrate:  bonusTables(),
				Handler:  plain(handle),
				Messages: registered(users...),
				Rule:     balances(want),
				Bounds:   bounds,
			}
		}
	}

	check.Exercise{
		Title:  "Exercise 1: make the event handler idempotent",
		Source: check.SourceOf(handle),
		Searches: []check.Search{{
			Name:    "three users register, and nothing goes wrong",
			Subject: register(noFaults, ann, bob, cat),
		}, {
			Name:    "an event comes again, perhaps much later or under a new id, or the consumer crashes",
			Subject: register(alone(2), ann),
		}, {
			Name: "ann has got her 50 and spent them, and then her event comes again",
			Subject: func() explore.Subject {
				s := register(oneRepeat, ann)()
				s.Migrate = bonusTables(handled(handle, s.Messages[0]), spentAll(ann))
				s.Rule = balances(check.Balances{ann: 0})
				return s
			},
		}, {
			Name:    "two consumers handle one user at the same time",
			Subject: register(upTo(3, anyFault...), ann),
		}, {
			Name:    "the events of two users are mixed",
			Subject: register(upTo(1, anyFault...), ann, bob),
		}, {
			Name: "the handler runs in the service's own transaction",
			Subject: func() explore.Subject {
				return onLedger(register(alone(1), ann)(), contracts...)
			},
		}},
		Live: []check.Live{
			{Name: "the real service is killed after its commit, before its ack", Run: killBonus(process.BeforeAck)},
			{Name: "the real service is killed inside its transaction", Run: killBonus(process.BeforeCommit)},
		},
		Fallback: []check.Live{
			{Name: "the event is sent again under a new id", Run: resend(0)},
			{Name: "ann spends her 50, and the event is sent again after a restart", Run: resend(50)},
			{Name: "the connection to the database breaks before the commit", Run: breakConnection},
			{Name: "two real consumers handle one user at the same time", Run: race},
		},
		Plugs: map[string]process.Plug{plugName: {Contracts: contracts}},
		Stack: stack.Config{Plug: plugName},
	}.Main()
}
