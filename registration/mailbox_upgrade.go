package registration

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// unfolded is the users whom an earlier release has stored under another key than mailboxKey may give.
const unfolded = `users WHERE NOT mailbox_is_folded AND email ~ '[^ -~]|xn--'`

// foldMailboxes gives each of those users their key. It runs at each start, and usually finds none.
func foldMailboxes(ctx context.Context, db *sql.DB) error {
	ctx = postgres.ByIndex(ctx)
	for {
		remain, err := postgres.One[bool](ctx, db, `SELECT EXISTS (SELECT FROM `+unfolded+`)`)
		if err != nil || !remain {
			return err
		}
		// The lock keeps a registration on another replica from taking a key meanwhile.
		err = postgres.InLockedTx(ctx, db, `users IN SHARE ROW EXCLUSIVE MODE`, func(tx *sql.Tx) error {
			return foldSome(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
}

// foldSome keeps both users where two are stored with one mailbox. One holds the key, and the other has its id added.
func foldSome(ctx context.Context, tx *sql.Tx) error {
	type user struct{ ID, Email string }
	users, err := postgres.Select[user](ctx, tx,
		`SELECT id, email FROM `+unfolded+` ORDER BY id LIMIT $1`, limits.BatchMessages)
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `
		WITH keys AS (
			SELECT id, key, coalesce(
				(SELECT id FROM users WHERE coalesce(mailbox, email) = key),
				first_value(id) OVER (PARTITION BY key ORDER BY id)) AS holder
			FROM unnest($1::uuid[], $2::text[]) AS k (id, key)
		)
		UPDATE users u SET mailbox_is_folded = true,
			mailbox = CASE WHEN holder = u.id THEN key ELSE key || ' ' || u.id END
		FROM keys WHERE u.id = keys.id`,
		postgres.Array(users, func(u user) string { return u.ID }),
		postgres.Array(users, func(u user) string { return mailboxKey(u.Email) }))
}
