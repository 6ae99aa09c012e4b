package referrals

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// eraseUser unties a user from their friends and from their referrer. Their row stays under
// a random id, because it has filled one of the referrer's slots, and the next friend must get another.
func eraseUser(ctx context.Context, tx *sql.Tx, user string) (rows int64, err error) {
	if err := postgres.Exec(ctx, tx, `UPDATE users SET referrer = NULL WHERE referrer = $1`, user); err != nil {
		return 0, err
	}
	return postgres.One[int64](ctx, tx, `
		UPDATE users SET user_id = gen_random_uuid(), registered = false, rewards = 0
		WHERE user_id = $1 RETURNING 1`, user)
}
