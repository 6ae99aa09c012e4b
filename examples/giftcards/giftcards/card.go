package giftcards

import (
	"errors"
	"fmt"
	"time"

	"example.com/bonuslab/shared/eventstore"
)

// Card is what a card's events add up to. Its id is that of its user.
type Card struct {
	ID         string    `json:"id"`
	Balance    int64     `json:"balance" db:"balance"`
	Refundable int64     `json:"refundable"` // redeemed, and not refunded
	ExpiresAt  time.Time `json:"expires_at" db:"expires_at"`
	Expired    bool      `json:"expired" db:"expired"`
	Version    int64     `json:"version"`
}

// CardEvent is something that has happened to a card.
type CardEvent struct {
	eventstore.Header
	Type      eventstore.Type `json:"type" db:"type"`
	Amount    int64           `json:"amount" db:"amount"`
	ExpiresAt time.Time       `json:"expires_at,omitzero" db:"expires_at,omitzero"` // only when it is issued
}

// What can happen to a card.
const (
	Issued   eventstore.Type = "issued"
	Redeemed eventstore.Type = "redeemed"
	Refunded eventstore.Type = "refunded"
	Expired  eventstore.Type = "expired"
)

// apply decides nothing: the event has happened.
func (c Card) apply(e CardEvent) Card {
	c.ID = e.Stream
	c.Version = e.Version
	switch e.Type {
	case Issued:
		c.Balance += e.Amount // after a restore, a redemption may be back before it
		c.ExpiresAt = e.ExpiresAt
	case Redeemed:
		c.Balance -= e.Amount
		c.Refundable += e.Amount
	case Refunded:
		c.Balance += e.Amount
		c.Refundable -= e.Amount
	case Expired:
		c.Balance -= e.Amount
		c.Expired = true
	}
	return c
}

const (
	cardAmount = 100
	cardLife   = 30 * 24 * time.Hour
)

// Why a card refuses something.
var (
	errBadAmount = errors.New("amount must be a whole number from 1")
	errNoCard    = errors.New("there is no such card")
	errExpired   = errors.New("the card has expired")
	errTooMuch   = errors.New("that is too much")
)

func (c Card) isIssued() bool { return !c.ExpiresAt.IsZero() }

// issue does nothing the second time: a user gets one card.
func (c Card) issue(now time.Time) ([]CardEvent, error) {
	if c.isIssued() {
		return nil, nil
	}
	return []CardEvent{{Type: Issued, Amount: cardAmount, ExpiresAt: now.Add(cardLife)}}, nil
}

func (c Card) redeem(amount int64, now time.Time) ([]CardEvent, error) {
	if err := c.checkUse(amount, now); err != nil {
		return nil, err
	}
	if amount > c.Balance {
		return nil, fmt.Errorf("%w: the card has %d", errTooMuch, c.Balance)
	}
	return []CardEvent{{Type: Redeemed, Amount: amount}}, nil
}

func (c Card) refund(amount int64, now time.Time) ([]CardEvent, error) {
	if err := c.checkUse(amount, now); err != nil {
		return nil, err
	}
	if amount > c.Refundable {
		return nil, fmt.Errorf("%w: %d can be refunded", errTooMuch, c.Refundable)
	}
	return []CardEvent{{Type: Refunded, Amount: amount}}, nil
}

// checkUse looks at the time too, because the event Expired may come late.
func (c Card) checkUse(amount int64, now time.Time) error {
	switch {
	case amount < 1:
		return errBadAmount
	case !c.isIssued():
		return errNoCard
	case c.Expired || !now.Before(c.ExpiresAt):
		return errExpired
	}
	return nil
}

// expire takes what is left.
func (c Card) expire() ([]CardEvent, error) {
	if !c.isIssued() {
		return nil, errNoCard
	}
	if c.Expired {
		return nil, nil
	}
	return []CardEvent{{Type: Expired, Amount: c.Balance}}, nil
}
