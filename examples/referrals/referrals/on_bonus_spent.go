package referrals

import (
	"context"
	"database/sql"
	"errors"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// onBonusSpent notes a user's first spend, even if their registration has yet to arrive.
func onBonusSpent(ctx context.Context, tx *sql.Tx, m ledger.Message[events.BonusSpent]) (bool, error) {
	referrer, err := postgres.One[string](ctx, tx, `
		INSERT INTO users (user_id, has_spent) VALUES ($1, true)
		ON CONFLICT (user_id) DO UPDATE SET has_spent = true WHERE NOT users.has_spent
		RETURNING coalesce(referrer::text, '')`, m.Data.UserID)
	if errors.Is(err, sql.ErrNoRows) { // not the first
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, reward(ctx, tx, m, referrer)
}
