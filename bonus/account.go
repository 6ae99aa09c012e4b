package bonus

import (
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/problem"
)

// Account is the fold of a user's events. Nothing in this file does I/O.
type Account struct {
	UserID  string `json:"user_id"`
	Balance int64  `json:"balance"`
	Version int64  `json:"version"`
}

// AccountEvent is one entry in an account's append-only stream.
type AccountEvent struct {
	Version int64     `json:"version"`
	Type    EventType `json:"type"`
	Amount  int64     `json:"amount"` // always positive
	At      time.Time `json:"at"`
	Cause   Cause     `json:"cause"`
}

// EventType says what happened to an account.
type EventType string

// What can happen to an account.
const (
	Granted  EventType = "granted"
	Spent    EventType = "spent"
	Reversed EventType = "reversed"
)

// Cause is why an event happened: a message, a request or a repair.
type Cause struct {
	Type     string `json:"-"`
	Source   string `json:"source,omitzero"`
	ID       string `json:"id,omitzero"`
	Key      string `json:"idempotency_key,omitzero"`
	Reverses int64  `json:"reverses,omitzero"` // the version of a grant
	Reason   string `json:"reason,omitzero"`
}

func (a Account) apply(e AccountEvent) Account {
	if a.Version = e.Version; e.Type == Granted {
		a.Balance += e.Amount
	} else {
		a.Balance -= e.Amount
	}
	return a
}

func (a Account) grant(amount int64, cause Cause) AccountEvent {
	return AccountEvent{Version: a.Version + 1, Type: Granted, Amount: amount, Cause: cause}
}

func (a Account) spend(amount int64, key string) (AccountEvent, error) {
	if amount > a.Balance {
		return AccountEvent{}, problem.Conflict(fmt.Sprintf("the balance is %d, too low to spend %d", a.Balance, amount))
	}
	return AccountEvent{Version: a.Version + 1, Type: Spent, Amount: amount, Cause: Cause{Key: key}}, nil
}

// reverse takes a grant back, even if it was spent: the balance then goes negative.
func (a Account) reverse(grant AccountEvent, reason string) AccountEvent {
	return AccountEvent{Version: a.Version + 1, Type: Reversed, Amount: grant.Amount, Cause: Cause{Reverses: grant.Version, Reason: reason}}
}

// review is the fold that an audit makes.
type review struct {
	Account
	extra    []AccountEvent // grants that provably repeat an earlier one and still stand
	commands int            // distinct commands; only a person knows if all were meant
	granted  map[grantIdentity]bool
}

// grantIdentity is equal for grants that provably are the same grant.
type grantIdentity struct {
	source, id string
	amount     int64
}

func (r *review) apply(e AccountEvent) {
	r.Account = r.Account.apply(e)
	switch e.Type {
	case Granted:
		var identity grantIdentity // a user registers once, whatever the message's id
		if e.Cause.Type != events.UserRegisteredType {
			identity = grantIdentity{e.Cause.Source, e.Cause.ID, e.Amount}
		}
		if r.granted[identity] {
			r.extra = append(r.extra, e)
		} else if identity != (grantIdentity{}) {
			r.commands++
		}
		r.granted[identity] = true
	case Reversed:
		r.extra = slices.DeleteFunc(r.extra, func(grant AccountEvent) bool { return grant.Version == e.Cause.Reverses })
	case Spent:
	}
}
