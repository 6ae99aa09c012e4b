package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/text"
)

// Forgetting is the contract forget@1, which reads registration's user.forgotten. It forgets the user's messages
// of [AnyType], with evidence and retries like any other contract. It always runs, whatever Config.Enabled says.
// A service.Definition that has a Forget gets one by itself.
type Forgetting struct {
	Owner string

	// Erase deletes what the other contracts' handlers have stored about a user, and says how many rows that was.
	// If it knows no such user, it may return sql.ErrNoRows.
	Erase func(ctx context.Context, tx *sql.Tx, user string) (rows int64, err error)

	// Keep names the types of message that hold only the user's id, and are still handled afterwards.
	Keep []string

	// OnLate, unless nil, runs in the transaction that erases a message which has come after its tombstone.
	OnLate func(ctx context.Context, tx *sql.Tx, user string) error
}

// consumer lacks its handler, which needs the ledger: see adoptForgetting.
func (f Forgetting) consumer() *consumer {
	c := Contract[events.UserForgotten]{
		Name:          "forget@1",
		Owner:         f.Owner,
		Sources:       []string{events.RegistrationSource},
		Type:          events.UserForgottenType,
		Readers:       Readers[events.UserForgotten]{1: events.UserForgottenV1},
		ResultVersion: 1,
		Effect:        Effect[events.UserForgotten]{kind: LocalEffect},
	}.consumer()
	c.forgetting = &f
	return c
}

func (l *Ledger) adoptForgetting(c *consumer) error {
	if c.forgetting.Erase == nil {
		return errors.New("a Forgetting needs an Erase")
	}
	l.forgetting = *c.forgetting
	c.handleOne = l.onUserForgotten
	c.enabled = true
	return nil
}

// onUserForgotten has had no effect if the user was forgotten here before, and nothing of them is left.
func (l *Ledger) onUserForgotten(ctx context.Context, tx *sql.Tx, o *outcome) (done bool, err error) {
	defer recoverPanic(&err)
	erased, err := l.forget(ctx, tx, AnyType, o.about)
	if err != nil {
		return false, err
	}
	rows, err := l.forgetting.Erase(ctx, tx, o.about)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, err
	}
	rows += erased.messages

	doubtful, err := doubtfulItems(ctx, tx, erased.doubtful)
	if err != nil {
		return false, err
	}
	sentences := []string{text.Count(rows, "row") + " erased"}
	for _, item := range doubtful {
		sentences = append(sentences, "the doubtful item "+formatNumbers([]int64{item.Number})+" is kept")
	}
	o.reason = text.Short(strings.Join(sentences, "; "), 300)
	return rows > 0 || erased.newTombstone, nil
}
