package referrals

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

const (
	rewardAmount = 25
	mostRewards  = 5
)

// reward sends a referrer the rewards that they have earned and not yet been sent.
func reward[T events.Data](ctx context.Context, tx *sql.Tx, cause ledger.Message[T], referrer string) error {
	if referrer == "" {
		return nil
	}
	// This locks the referrer's row, so the count below sees what others have committed.
	sent, err := postgres.One[int](ctx, tx, `
		INSERT INTO users (user_id) VALUES ($1)
		ON CONFLICT (user_id) DO UPDATE SET rewards = users.rewards RETURNING rewards`, referrer)
	if err != nil {
		return err
	}
	earned, err := postgres.One[int](ctx, tx, `
		UPDATE users r SET rewards = (
			SELECT count(*) FROM (SELECT FROM users WHERE referrer = $1 AND has_spent AND r.registered LIMIT $2) friends
		) WHERE user_id = $1 RETURNING rewards`, referrer, mostRewards)
	if err != nil {
		return err
	}
	for slot := sent + 1; slot <= earned; slot++ {
		// The key names the slot and not the friend: after a restore, another friend may fill it.
		key := fmt.Sprintf("referral:%s:%d", referrer, slot)
		err := outbox.Publish(ctx, tx, cause, key, outbox.Message{
			Source:  "/referrals",
			Type:    events.BonusGrantType,
			Version: 2,
			Data:    events.KeyedGrant{UserID: referrer, Amount: rewardAmount, Key: key},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
