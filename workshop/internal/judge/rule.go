package judge

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/story"
)

// Finding is what is wrong with the tables that a schedule has left. The zero value says that nothing is.
type Finding struct {
	Wrong   []story.Wrong
	Note    string // helps to read those
	Parked  string // the ledger's reason for parking a message
	Refused string // why bonus cannot handle an event that the handler has sent
}

// Rule fails a schedule in which find finds something. The explorer carries that to [Of] as JSON.
func Rule(find func(context.Context, explore.State) (Finding, error)) explore.Rule {
	return explore.Rule{MayPark: true, Go: func(ctx context.Context, s explore.State) (string, error) {
		found, err := find(ctx, s)
		if err != nil || found.Wrong == nil && found.Parked == "" && found.Refused == "" {
			return "", err
		}
		encoded, err := json.Marshal(found)
		return string(encoded), err
	}}
}

// Balances are those that users are meant to have, by id.
type Balances map[string]int64

// InAccounts is the rule that each user's account in bonus's tables ends so.
func (want Balances) InAccounts() explore.Rule {
	return Rule(func(ctx context.Context, s explore.State) (Finding, error) { return want.CheckAccounts(ctx, s.DB) })
}

// CheckAccounts also finds a parked message.
func (want Balances) CheckAccounts(ctx context.Context, db postgres.Querier) (Finding, error) {
	found, err := want.Check(ctx, db, `SELECT user_id, balance FROM balances`)
	if found.Wrong != nil || err != nil {
		return found, err
	}

	found, err = want.Check(ctx, db, `
		SELECT user_id, sum(CASE type WHEN 'granted' THEN amount ELSE -amount END)
		FROM account_events GROUP BY user_id`)
	if found.Wrong != nil {
		found.Note = "That is the sum of the entries in account_events, of which the table balances is only a copy. " +
			"A grant must write both."
	}
	return found, err
}

// Check is for the users and balances that a query returns. A user without a row has 0.
func (want Balances) Check(ctx context.Context, db postgres.Querier, query string) (found Finding, _ error) {
	type row struct {
		User    string
		Balance int64
	}
	has := Balances{}
	if err := postgres.Each(ctx, db, func(r row) { has[r.User] = r.Balance }, query); err != nil {
		return found, err
	}
	for _, user := range slices.Sorted(maps.Keys(want)) {
		if has[user] != want[user] {
			found.Wrong = append(found.Wrong, story.Wrong{User: story.WithNames(user), Want: want[user], Has: has[user]})
		}
	}

	reasons, err := postgres.Select[string](ctx, db,
		`SELECT reason FROM ledger_parked WHERE state = 'open' ORDER BY number`)
	if len(reasons) > 0 {
		found.Parked = reasons[0]
	}
	return found, err
}
