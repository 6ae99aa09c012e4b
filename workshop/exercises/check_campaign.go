package exercises

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/bare"
)

// LastPlace checks exercise 2: as many users get 50 as a campaign has places, and each gets it once.
func LastPlace(handle Handler[events.UserRegistered]) {
	register := func(bounds explore.Bounds, places int, users ...string) func() explore.Subject {
		return func() explore.Subject {
			return explore.Subject{
				Migrate:  bonusTables(campaign(places)),
				Handler:  plain(handle),
				Messages: registered(users...),
				Rule:     placesFilled(places, users),
				Bounds:   bounds,
			}
		}
	}

	check.Exercise{
		Title:  "Exercise 2: find the race",
		Source: check.SourceOf(handle),
		Searches: []check.Search{{
			Name:    "three users register in turn, for two places",
			Subject: register(noFaults, 2, ann, bob, cat),
		}, {
			Name:    "an event comes again, or the consumer crashes",
			Subject: register(alone(1), 2, ann, bob, cat),
		}, {
			Name: "ann has got her 50 and spent them, and then her event comes again",
			Subject: func() explore.Subject {
				s := register(oneRepeat, 2, ann, bob)()
				s.Migrate = bonusTables(campaign(2), handled(handle, s.Messages[0]), spentAll(ann))
				s.Rule = balances(check.Balances{ann: 0, bob: 50})
				return s
			},
		}, {
			Name:    "two consumers handle two users at the same time, for one place",
			Subject: register(upTo(2, explore.Switch, explore.Crash), 1, ann, bob),
		}, {
			Name:    "two consumers handle three users, for two places",
			Subject: register(upTo(1, explore.Switch), 2, ann, bob, cat),
		}, {
			Name:    "two consumers get the same event, which must take only one place",
			Subject: register(upTo(2, explore.Switch, explore.NewID), 2, ann, bob),
		}, {
			Name: "the handler runs in the service's own transaction",
			Subject: func() explore.Subject {
				s := register(oneRepeat, 1, ann, bob)()
				return onLedger(s, bare.OnEvent(ledger.Handle(handle))...)
			},
		}},
	}.Main()
}

func campaign(places int) setup {
	return explore.SQL(fmt.Sprintf(`
		CREATE TABLE campaign (places int NOT NULL);
		INSERT INTO campaign VALUES (%d);
		-- The clock tells who was paid first.
		ALTER TABLE account_events ADD written_at timestamptz DEFAULT clock_timestamp()`, places))
}

// placesFilled lets any users win. It expects 50 for those who were paid first, and 0 for the rest.
func placesFilled(places int, users []string) explore.Rule {
	return explore.Rule{Go: func(ctx context.Context, s explore.State) (string, error) {
		inOrder, err := postgres.Select[string](ctx, s.DB, `
			SELECT id FROM unnest($1::uuid[]) WITH ORDINALITY AS users (id, number)
			ORDER BY (SELECT min(written_at) FROM account_events WHERE user_id = id), number`, postgres.List(users))
		if err != nil {
			return "", err
		}

		want := check.Balances{}
		for i, user := range inOrder {
			if i < places {
				want[user] = 50
			} else {
				want[user] = 0
			}
		}

		wrong, err := want.Compare(ctx, s.DB)
		if wrong != "" {
			wrong += fmt.Sprintf("\nThe campaign had %s for %s.",
				text.Count(places, "place"), text.Count(len(users), "user"))
		}
		return wrong, err
	}}
}
