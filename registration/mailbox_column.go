package registration

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// withoutMailbox is the users whom a program that lacks the column has stored.
const withoutMailbox = `users WHERE mailbox IS NULL AND email ~ '[^ -~]'`

// save inserts a user, and returns sql.ErrNoRows if the mailbox is taken. It can tell only once every stored user has a key.
func save(ctx context.Context, tx *sql.Tx, user User, mailbox string, at time.Time) (time.Time, error) {
	for filled := true; ; {
		stored, err := postgres.One[time.Time](ctx, tx, `
			INSERT INTO users (id, email, name, referral_code, registered_at, mailbox)
			SELECT $1, $2, $3, $4, $5, CASE WHEN $2::text ~ '[^ -~]' THEN $6 END WHERE (SELECT id FROM `+withoutMailbox+` ORDER BY id LIMIT 1) IS NULL
			ON CONFLICT DO NOTHING RETURNING registered_at`,
			user.ID, user.Email, user.Name, user.ReferralCode, at, mailbox)
		if !errors.Is(err, sql.ErrNoRows) || !filled {
			return stored, err
		}
		if filled, err = fillMailboxes(ctx, tx); err != nil {
			return stored, err
		}
	}
}

// addMailboxes gives each of those users a key.
func addMailboxes(ctx context.Context, db *sql.DB) (err error) {
	for more := true; more; {
		err = postgres.InTx(postgres.ByIndex(ctx), db, func(tx *sql.Tx) (err error) {
			more, err = fillMailboxes(ctx, tx)
			return err
		})
		more = more && err == nil
	}
	return err
}

// fillMailboxes gives some of those users their key. Where two are stored with
// one mailbox, both stay: the one that finds the key taken gets it with its id added.
func fillMailboxes(ctx context.Context, tx *sql.Tx) (found bool, err error) {
	type user struct{ ID, Email string }
	users, err := postgres.Select[user](ctx, tx, `SELECT id, email FROM `+withoutMailbox+` ORDER BY id LIMIT $1 FOR UPDATE`, limits.BatchMessages)
	if len(users) == 0 {
		return false, err
	}
	return true, postgres.Exec(ctx, tx, `
		UPDATE users u SET mailbox = CASE
			WHEN n = 1 AND (SELECT true FROM users WHERE coalesce(mailbox, email) = key AND id <> u.id LIMIT 1) IS NULL THEN key
			ELSE key || ' ' || u.id END
		FROM (SELECT *, row_number() OVER (PARTITION BY key) AS n FROM unnest($1::uuid[], $2::text[]) AS k (id, key)) k
		WHERE u.id = k.id`,
		postgres.Array(users, func(u user) string { return u.ID }), postgres.Array(users, func(u user) string { return mailboxKey(u.Email) }))
}
