package giftcards

import (
	"testing"
	"time"

	"example.com/bonuslab/shared/eventstore"
)

var (
	today      = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	issued     = CardEvent{Type: Issued, Amount: 100, ExpiresAt: today.AddDate(0, 0, 30)}
	redeemed30 = CardEvent{Type: Redeemed, Amount: 30}
)

type rule = eventstore.Decide[Card, CardEvent]

func redeeming(amount int64, now time.Time) rule {
	return func(c Card) ([]CardEvent, error) { return c.redeem(amount, now) }
}

func refunding(amount int64) rule {
	return func(c Card) ([]CardEvent, error) { return c.refund(amount, today) }
}

func TestRules(t *testing.T) {
	issuing := func(c Card) ([]CardEvent, error) { return c.issue(today) }
	cards.Given(t).When(issuing).Then(issued)
	cards.Given(t, issued).When(issuing).Then()

	cards.Given(t, issued).When(redeeming(30, today)).Then(redeemed30)
	cards.Given(t, issued, redeemed30).When(redeeming(71, today)).ThenRefused(errTooMuch)
	cards.Given(t, issued).When(redeeming(1, issued.ExpiresAt)).ThenRefused(errExpired)

	cards.Given(t, issued, redeemed30).When(refunding(30)).Then(CardEvent{Type: Refunded, Amount: 30})
	cards.Given(t, issued, redeemed30).When(refunding(31)).ThenRefused(errTooMuch)

	expired := cards.Given(t, issued, redeemed30).When(Card.expire).Then(CardEvent{Type: Expired, Amount: 70})
	expired.When(Card.expire).Then()
	expired.When(refunding(30)).ThenRefused(errExpired)
}
