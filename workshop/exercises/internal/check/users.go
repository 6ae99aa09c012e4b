package check

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// NewUser returns a fresh UUID that ends in a name of three letters, in hex.
// So any process can write that name wherever the id turns up.
func NewUser(name string) string {
	return events.NewID()[:24] + "000000" + hex.EncodeToString([]byte(name))
}

var userID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-000000[0-9a-f]{6}`)

func withNames(s string) string {
	return userID.ReplaceAllStringFunc(s, func(id string) string {
		name, _ := hex.DecodeString(id[len(id)-6:])
		return string(name)
	})
}

// Balances are by user id.
type Balances map[string]int64

// Compare has a line for each user whose account does not hold the wanted balance.
func (want Balances) Compare(ctx context.Context, db postgres.Querier) (string, error) {
	wrong, err := want.CompareWith(ctx, db, `SELECT user_id, balance FROM balances`)
	if wrong != "" || err != nil {
		return wrong, err
	}

	wrong, err = want.CompareWith(ctx, db, `
		SELECT user_id, sum(CASE type WHEN 'granted' THEN amount ELSE -amount END)
		FROM account_events GROUP BY user_id`)
	if wrong != "" {
		wrong += "\nThat is the sum of the entries in account_events, of which the table balances is only a copy. " +
			"bonus.AddGrant writes both."
	}
	return wrong, err
}

// CompareWith is Compare for the users and balances that a query returns. A user without a row has 0.
func (want Balances) CompareWith(ctx context.Context, db postgres.Querier, query string) (string, error) {
	type row struct {
		User    string
		Balance int64
	}
	actual := Balances{}
	err := postgres.Each(ctx, db, func(r row) { actual[r.User] = r.Balance }, query)

	var lines []string
	for user := range want {
		if actual[user] != want[user] {
			line := fmt.Sprintf("%s: expected balance %d, actual %d", withNames(user), want[user], actual[user])
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), err
}
