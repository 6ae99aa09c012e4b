package exercises

import (
	"context"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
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
	deliver := func(bounds explore.Bounds, changes ...BalanceChanged) func() explore.Subject {
		return func() explore.Subject {
			return explore.Subject{
				Migrate:  explore.SQL(copiesTable),
				Handler:  plain(handle),
				Messages: inOneSecond(changes),
				Rule:     newestCopied(changes),
				Bounds:   bounds,
			}
		}
	}
	overtaking := upTo(2, explore.Reorder)

	// The newest balance is neither the highest nor the lowest.
	anns := []BalanceChanged{{ann, 50, 1}, {ann, 20, 2}, {ann, 30, 3}}
	bobs := []BalanceChanged{{bob, 50, 1}, {bob, 0, 2}}

	check.Exercise{
		Title:  "Exercise 6: messages out of order",
		Source: check.SourceOf(handle),
		Searches: []check.Search{{
			Name:    "the balances of two users change, and the events come in order",
			Subject: deliver(noFaults, slices.Concat(anns, bobs)...),
		}, {
			Name:    "one event overtakes another",
			Subject: deliver(overtaking, anns[0], anns[1]),
		}, {
			Name:    "three events come in any order or again, or the consumer crashes",
			Subject: deliver(alone(2), anns...),
		}, {
			Name: "the copy has 50 at version 8, and the balance returns to 50 at version 11",
			Subject: func() explore.Subject {
				later := []BalanceChanged{{ann, 20, 9}, {ann, 30, 10}, {ann, 50, 11}}
				s := deliver(overtaking, later...)()
				s.Migrate = explore.SQL(copiesTable + `INSERT INTO balance_copies VALUES ('` + ann + `', 50, 8)`)
				return s
			},
		}, {
			Name:    "two consumers handle ann's events at the same time",
			Subject: deliver(upTo(2, explore.Switch, explore.Reorder), anns...),
		}, {
			Name: "an event comes early to the service, which parks what keeps failing",
			Subject: func() explore.Subject {
				return onLedger(deliver(overtaking, anns...)(), copiesContract(handle))
			},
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

// inOneSecond gives all the events the same time, so that only their versions tell their order.
func inOneSecond(changes []BalanceChanged) (messages []*message.Message) {
	now := time.Now().Truncate(time.Second)
	for _, c := range changes {
		e, _ := events.New(balanceSource, balanceChangedType, 1, c) // it has only a string and numbers
		e.Time = now
		payload, _ := e.Marshal()
		messages = append(messages, message.NewMessage(e.ID, payload))
	}
	return messages
}

// newestCopied takes the changes in the order of their versions.
func newestCopied(changes []BalanceChanged) explore.Rule {
	want := check.Balances{}
	for _, c := range changes {
		want[c.UserID] = c.Balance
	}
	return explore.Rule{Go: func(ctx context.Context, s explore.State) (string, error) {
		return want.CompareWith(ctx, s.DB, `SELECT user_id, balance FROM balance_copies`)
	}}
}
