package bonus

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// In both versions, a user's first event makes the row.

func projectMembersV1(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	added, err := postgres.Select[string](ctx, tx, `
		INSERT INTO members_v1 (user_id, registered_at)
		SELECT user_id, nullif(at, '')::timestamptz
		FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS m (user_id, at, n) ORDER BY user_id, n
		ON CONFLICT DO NOTHING RETURNING user_id`,
		postgres.List(ledger.Subjects(batch)), times(batch))
	return ledger.FirstFor(added, batch), err
}

func projectMembersV2(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	added, err := postgres.Select[string](ctx, tx, `
		INSERT INTO members_v2 (user_id, registered_at, referral_code)
		SELECT user_id, nullif(at, '')::timestamptz, nullif(code, '')
		FROM unnest($1::uuid[], $2::text[], $3::text[]) WITH ORDINALITY AS m (user_id, at, code, n) ORDER BY user_id, n
		ON CONFLICT DO NOTHING RETURNING user_id`,
		postgres.List(ledger.Subjects(batch)), times(batch),
		postgres.Array(batch, func(e Event) string { return e.Data.Code() }))
	return ledger.FirstFor(added, batch), err
}

func times(batch []Event) driver.Valuer {
	return postgres.Array(batch, func(e Event) string {
		if e.Time.IsZero() {
			return ""
		}
		return e.Time.Format(time.RFC3339Nano)
	})
}
