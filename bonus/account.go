package bonus

import (
	"errors"
	"fmt"
	"time"

	"example.com/bonuslab/shared/events"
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
	Key      string `json:"idempotency_key,omitzero"` // of a spend, or of a keyed grant
	Reverses int64  `json:"reverses,omitzero"`        // the version of a grant
	Reason   string `json:"reason,omitzero"`
}

// isWelcome says whether a grant with this cause is the welcome bonus, which is
// all that registration's events and its version 1 commands ask for.
func (c Cause) isWelcome() bool {
	return c.Type == events.UserRegisteredType || (c.Source == events.RegistrationSource && c.Key == "")
}

// Why an account refuses something.
var (
	errNoAccount = errors.New("has no account yet")
	errTooLow    = errors.New("too low to spend")
)

func noAccount(user string) error { return fmt.Errorf("user %s %w", user, errNoAccount) }

func (a Account) apply(e AccountEvent) Account {
	a.Version = e.Version
	switch e.Type {
	case Granted:
		a.Balance += e.Amount
	case Spent, Reversed:
		a.Balance -= e.Amount
	}
	return a
}

func (a Account) grant(amount int64, cause Cause) AccountEvent {
	return AccountEvent{Version: a.Version + 1, Type: Granted, Amount: amount, Cause: cause}
}

func (a Account) spend(amount int64, key string) (AccountEvent, error) {
	if amount > a.Balance {
		return AccountEvent{}, fmt.Errorf("the balance is %d, %w %d", a.Balance, errTooLow, amount)
	}
	return AccountEvent{Version: a.Version + 1, Type: Spent, Amount: amount, Cause: Cause{Key: key}}, nil
}

// reverse takes a grant back, even if it was spent: the balance then goes negative.
func (a Account) reverse(grant AccountEvent, reason string) AccountEvent {
	cause := Cause{Reverses: grant.Version, Reason: reason}
	return AccountEvent{Version: a.Version + 1, Type: Reversed, Amount: grant.Amount, Cause: cause}
}
