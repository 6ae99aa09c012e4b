package referrals

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// onUserRegistered notes that a user exists, and who referred them.
func onUserRegistered(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) (bool, error) {
	referrer := referrerOf(m.Data)
	first, err := postgres.Changed(ctx, tx, `
		INSERT INTO users (user_id, registered, referrer) VALUES ($1, true, nullif($2, '')::uuid)
		ON CONFLICT (user_id) DO UPDATE SET registered = true, referrer = excluded.referrer
		WHERE NOT users.registered`, m.Data.UserID, referrer)
	if err != nil || !first {
		return false, err
	}
	// We may have heard of this user's friends first.
	if err := reward(ctx, tx, m, m.Data.UserID); err != nil {
		return false, err
	}
	return true, reward(ctx, tx, m, referrer)
}

// referrerOf is empty unless the code is another user's id. People type anything,
// and that is no reason to park the event.
func referrerOf(e events.UserRegistered) string {
	referrer, err := events.UserID("the code", strings.TrimSpace(e.Code()))
	if err != nil || referrer == e.UserID {
		return ""
	}
	return referrer
}
