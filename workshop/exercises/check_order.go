package exercises

import (
	"context"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

// BalanceChanged is the event of exercise 6: "this user's balance is now so much".
type BalanceChanged struct {
	UserID  string `json:"user_id"`
	Balance int64  `json:"balance"`
	Version int64  `json:"version"` // 1 for a user's first change, 2 for the second, and so on
}

// Subject is the user.
func (c BalanceChanged) Subject() string { return c.UserID }

const (
	balanceSource      = "/bonus"
	balanceChangedType = "balance.changed"
)

const copiesTable = `
	CREATE TABLE balance_copies (
		user_id uuid PRIMARY KEY,
		balance bigint NOT NULL,
		version bigint NOT NULL
	);`

// NewestWins checks exercise 6: a copy of each balance ends as its newest version says,
// in whatever order the versions come.
func NewestWins(handle Handler[BalanceChanged]) {
	deliver := func(bounds explore.Bounds, changes ...BalanceChanged) func() check.Search {
		return func() check.Search {
			s := delivering(handle, bounds, changed(changes)...)
			s.Migrate = bonusTables(explore.SQL(copiesTable))
			s.Rule = newestCopied(changes)
			s.NewestWins = true
			return s
		}
	}
	overtaking := upTo(2, explore.Reorder)

	// The newest balance is neither the highest nor the lowest.
	anns := []BalanceChanged{{ann, 50, 1}, {ann, 20, 2}, {ann, 30, 3}}
	bobs := []BalanceChanged{{bob, 50, 1}, {bob, 0, 2}}

	check.Exercise{
		Title:  "Exercise 6: messages out of order",
		Source: check.SourceOf(handle),
		Checks: []check.Check{{
			Name: "the balances of two users change, and the events come in order",
			Make: deliver(noFaults, slices.Concat(anns, bobs)...),
		}, {
			Name: "one event overtakes another",
			Make: deliver(overtaking, anns[0], anns[1]),
		}, {
			Name: "three events come in any order",
			Make: deliver(overtaking, anns...),
		}, {
			Name: "the connection to the database breaks",
			Make: deliver(oneBreak, anns[0], anns[1]),
		}, {
			Name: "three events come, and two things go wrong",
			Make: deliver(alone(2), anns...),
		}, {
			Name: "the balance returns to what the copy has",
			Make: func() check.Search {
				later := []BalanceChanged{{ann, 20, 9}, {ann, 30, 10}, {ann, 50, 11}}
				s := deliver(overtaking, later...)()
				s.Migrate = bonusTables(explore.SQL(copiesTable + `INSERT INTO balance_copies VALUES ('` + ann + `', 50, 8)`))
				s.Before = []string{"The copy has ann's balance of 50, at version 8."}
				return s
			},
		}, {
			Name: "two consumers handle ann's events at the same time",
			Make: deliver(upTo(2, explore.Switch, explore.Reorder), anns...),
		}, {
			Name: "an event comes early to the service, which parks what keeps failing",
			Make: func() check.Search { return onLedger(deliver(overtaking, anns...)(), copiesContract(handle)) },
		}},
	}.Main()
}

func copiesContract(handle Handler[BalanceChanged]) ledger.Contract[BalanceChanged] {
	return ledger.Contract[BalanceChanged]{
		Name:          "balance-copies@1",
		Owner:         "the workshop",
		Sources:       []string{balanceSource},
		Type:          balanceChangedType,
		Readers:       ledger.Readers[BalanceChanged]{1: ledger.ReadJSON[BalanceChanged]},
		ResultVersion: 1,
		Effect:        ledger.Handle(handle),
	}
}

// changed gives all the events the same time, so that only their versions tell their order.
func changed(changes []BalanceChanged) (facts []fact) {
	for _, c := range changes {
		facts = append(facts, fact{
			message: event(balanceSource, balanceChangedType, 1, c),
			user:    c.UserID,
			says:    fmt.Sprintf("%s has %d, version %d", story.WithNames(c.UserID), c.Balance, c.Version),
		})
	}
	return facts
}

// newestCopied takes the changes in the order of their versions.
func newestCopied(changes []BalanceChanged) explore.Rule {
	want := judge.Balances{}
	for _, c := range changes {
		want[c.UserID] = c.Balance
	}
	return judge.Rule(func(ctx context.Context, s explore.State) (judge.Finding, error) {
		return want.Check(ctx, s.DB, `SELECT user_id, balance FROM balance_copies`)
	})
}
