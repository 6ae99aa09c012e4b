package bonus

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/shared/postgres"
)

// In both versions, a user's first event makes the row.

func addMemberV1(ctx context.Context, tx *sql.Tx, m Event) (bool, error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO members_v1 (user_id, registered_at) VALUES ($1, nullif($2, '')::timestamptz)
		ON CONFLICT DO NOTHING`, m.Data.UserID, registeredAt(m))
}

func addMemberV2(ctx context.Context, tx *sql.Tx, m Event) (bool, error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO members_v2 (user_id, registered_at, referral_code)
		VALUES ($1, nullif($2, '')::timestamptz, nullif($3, ''))
		ON CONFLICT DO NOTHING`, m.Data.UserID, registeredAt(m), m.Data.Code())
}

// registeredAt is the event's time, or empty if it has none.
func registeredAt(m Event) string {
	if m.Time.IsZero() {
		return ""
	}
	return m.Time.Format(time.RFC3339Nano)
}
