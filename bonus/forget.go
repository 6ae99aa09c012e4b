package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// eraseMember is the service's own part of forget. The account and the business keys stay, under the bare id.
func eraseMember(ctx context.Context, tx *sql.Tx, user string) (rows int64, err error) {
	// A user who has neither a row as a member nor an account is unknown, and gives no row.
	return postgres.One[int64](ctx, tx, `
		WITH v1 AS (DELETE FROM members_v1 WHERE user_id = $1 RETURNING 1),
		     v2 AS (DELETE FROM members_v2 WHERE user_id = $1 RETURNING 1)
		SELECT count(*) FROM (TABLE v1 UNION ALL TABLE v2) deleted
		HAVING count(*) > 0 OR EXISTS (SELECT FROM account_events WHERE user_id = $1)`, user)
}
