package giftcards

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
)

// onUserRegistered issues the user's card, and sets the timer for its expiry.
func onUserRegistered(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) (bool, error) {
	card, appended, err := cards.Update(ctx, tx, m.Data.UserID, func(c Card) ([]CardEvent, error) {
		return c.issue(clock.Now(ctx))
	})
	if err != nil || len(appended) == 0 {
		return false, err
	}
	return true, outbox.Publish(ctx, tx, m, "expiry", outbox.Message{
		Source:  source,
		Type:    dueType,
		Version: 1,
		Data:    CardDue{CardID: card.ID},
		At:      card.ExpiresAt,
	})
}
