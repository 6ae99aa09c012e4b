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
	"example.com/bonuslab/workshop/internal/judge"
)

// LastPlace checks exercise 2: as many users get 50 as a campaign has places, and each gets it once.
func LastPlace(handle Handler[events.UserRegistered]) {
	register := func(bounds explore.Bounds, places int, users ...string) func() check.Search {
		return func() check.Search {
			s := delivering(handle, bounds, registered(users...)...)
			s.Migrate = bonusTables(campaign(places))
			s.Rule = placesFilled(places, users)
			return s
		}
	}
	twoAtOnce := upTo(1, explore.Switch)

	check.Exercise{
		Title:  "Exercise 2: find the race",
		Source: check.SourceOf(handle),
		Checks: []check.Check{{
			Name: "three users register in turn, for two places",
			Make: register(noFaults, 2, ann, bob, cat),
		}, {
			Name: "an event comes again, which must not take another place",
			Make: register(upTo(1, explore.Repeat, explore.NewID, explore.Later), 2, ann, bob),
		}, {
			Name: "the consumer crashes",
			Make: register(oneCrash, 2, ann, bob, cat),
		}, {
			Name: "the connection to the database breaks",
			Make: register(oneBreak, 2, ann, bob),
		}, {
			Name: "ann spends her 50, and her event comes again",
			Make: func() check.Search {
				s := register(oneRepeat, 2, ann, bob)()
				s.Migrate = bonusTables(campaign(2), annSpendsAtOnce)
				s.Rule = judge.Balances{ann: 0, bob: 50}.InAccounts()
				return s
			},
		}, {
			Name: "two consumers handle two users at the same time, for one place",
			Make: register(upTo(2, explore.Switch, explore.Crash), 1, ann, bob),
		}, {
			Name: "two consumers handle two users at the same time, for two places",
			Make: register(upTo(2, explore.Switch), 2, ann, bob),
		}, {
			Name: "two consumers handle three users, for two places",
			Make: register(twoAtOnce, 2, ann, bob, cat),
		}, {
			Name: "two consumers get the same event, which must take only one place",
			Make: register(upTo(2, explore.Switch, explore.NewID), 2, ann, bob),
		}, {
			Name:        "two consumers are real processes, which share no memory",
			Make:        register(twoAtOnce, 1, ann, bob),
			InProcesses: true,
		}, {
			Name: "the handler runs in the service's own transaction",
			Make: func() check.Search {
				return onLedger(register(oneRepeat, 1, ann, bob)(), bare.OnEvent(ledger.Handle(handle))...)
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
	return judge.Rule(func(ctx context.Context, s explore.State) (judge.Finding, error) {
		inOrder, err := postgres.Select[string](ctx, s.DB, `
			SELECT id FROM unnest($1::uuid[]) WITH ORDINALITY AS users (id, number)
			ORDER BY (SELECT min(written_at) FROM account_events WHERE user_id = id), number`, postgres.List(users))
		if err != nil {
			return judge.Finding{}, err
		}

		want := judge.Balances{}
		for i, user := range inOrder {
			if i < places {
				want[user] = 50
			} else {
				want[user] = 0
			}
		}

		found, err := want.CheckAccounts(ctx, s.DB)
		if found.Note == "" {
			found.Note = fmt.Sprintf("The campaign had %s for %s.", text.Count(places, "place"), text.Count(len(users), "user"))
		}
		return found, err
	})
}
