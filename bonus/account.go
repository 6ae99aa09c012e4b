package bonus

import (
	"errors"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/eventstore"
)

// Account is the fold of a user's events. This file has all of its rules, and does no I/O.
type Account struct {
	UserID  string `json:"user_id"`
	Balance int64  `json:"balance" db:"balance"`
	Version int64  `json:"version" db:"version"`
}

// AccountEvent is one entry in an account's append-only stream.
type AccountEvent struct {
	eventstore.Header
	Type   eventstore.Type `json:"type" db:"type"`
	Amount int64           `json:"amount" db:"amount"` // always positive
	Cause  Cause           `json:"cause"`
}

// What can happen to an account.
const (
	Granted  eventstore.Type = "granted"
	Spent    eventstore.Type = "spent"
	Reversed eventstore.Type = "reversed"
)

// Cause is why an event happened: a message, a request or a repair.
type Cause struct {
	Type     string `json:"-" db:"cause_type,omitzero"`
	Source   string `json:"source,omitzero" db:"cause_source,omitzero"`
	ID       string `json:"id,omitzero" db:"cause_id,omitzero"`
	Key      string `json:"idempotency_key,omitzero" db:"cause_key,omitzero"` // of a spend, or of a keyed grant
	Reverses int64  `json:"reverses,omitzero" db:"reverses,omitzero"`         // the version of a grant
	Reason   string `json:"reason,omitzero" db:"reason,omitzero"`
}

// isWelcome says whether a grant with this cause is the welcome bonus, which is
// all that registration's events and its version 1 commands ask for.
func (c Cause) isWelcome() bool {
	return c.Type == events.UserRegisteredType || (c.Source == events.RegistrationSource && c.Key == "")
}

// Why an account refuses something.
var (
	errNoAccount = errors.New("the user has no account yet")
	errTooLow    = errors.New("too low to spend")
)

func (a Account) apply(e AccountEvent) Account {
	a.UserID = e.Stream
	a.Version = e.Version
	switch e.Type {
	case Granted:
		a.Balance += e.Amount
	case Spent, Reversed:
		a.Balance -= e.Amount
	}
	return a
}

// grant needs no decision: an account takes any.
func grant(amount int64, cause Cause) AccountEvent {
	return AccountEvent{Type: Granted, Amount: amount, Cause: cause}
}

func (a Account) spend(amount int64, key string) ([]AccountEvent, error) {
	if a.Version == 0 {
		return nil, errNoAccount
	}
	if amount > a.Balance {
		return nil, fmt.Errorf("the balance is %d, %w %d", a.Balance, errTooLow, amount)
	}
	return []AccountEvent{{Type: Spent, Amount: amount, Cause: Cause{Key: key}}}, nil
}

// reverse takes a grant back, even if it was spent: the balance then goes negative.
func reverse(granted AccountEvent, reason string) AccountEvent {
	return AccountEvent{Type: Reversed, Amount: granted.Amount, Cause: Cause{Reverses: granted.Version, Reason: reason}}
}
