package registration

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

// eraseUser is the service's own part of forget. It removes a user's address, name
// and referral code, and in the same transaction tells the other services.
func eraseUser(ctx context.Context, tx *sql.Tx, id string) (rows int64, _ error) {
	if err := postgres.Exec(ctx, tx, oneWriter); err != nil {
		return 0, err
	}
	form, err := postgres.One[Form](ctx, tx, `DELETE FROM users WHERE id = $1 RETURNING email, name, referral_code`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, forgetAgain(ctx, tx, id)
	}
	if err != nil {
		return 0, err
	}
	answers, err := idempotency.ForgetRequests(ctx, tx, registerScope, likelyRequests(form)...)
	if err != nil {
		return 0, err
	}
	return 1 + answers, announceForgotten(ctx, tx, id)
}

// likelyRequests are the user's own, and the refused second tries that can be guessed.
func likelyRequests(form Form) []Form {
	return []Form{
		form,
		{Email: form.Email},
		{Email: form.Email, Name: form.Name},
		{Email: form.Email, ReferralCode: form.ReferralCode},
	}
}

func announceForgotten(ctx context.Context, tx *sql.Tx, id string) error {
	e, err := events.New(events.RegistrationSource, events.UserForgottenType, 1, events.UserForgotten{UserID: id})
	if err != nil {
		return err
	}
	e.ID = "forgotten-" + id // the same message each time, even after a restore
	e.Time = clock.Now(ctx).UTC().Truncate(time.Microsecond)
	return outbox.Add(ctx, tx, e)
}

// isAnnounced is SQL about the row f, which has a subject.
const isAnnounced = `(
	SELECT true FROM outbox WHERE subject = f.subject AND topic = 'user.forgotten' LIMIT 1
) IS NOT NULL`

// forgetAgain is for an id that is no user's. It returns sql.ErrNoRows unless
// that user has been forgotten, or was lost in a restore: the other services still know them.
// It repeats the event, for a service that has given up on it or lost it. The others have a receipt.
func forgetAgain(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := postgres.One[string](ctx, tx, `
		SELECT subject FROM (SELECT $1::text AS subject) f
		WHERE EXISTS (SELECT FROM outbox WHERE subject = $1) OR EXISTS (SELECT FROM outbox_forgotten WHERE subject = $1)`, id)
	if err != nil {
		return err
	}
	return announceForgotten(ctx, tx, id)
}

// announceEarlierForgets sends a user.forgotten for each forgotten id that has none. It runs at each start.
// Releases up to 682f410 noted such an id in outbox_forgotten, and told nobody.
func announceEarlierForgets(ctx context.Context, db *sql.DB) error {
	for more := true; more; {
		err := postgres.InTx(ctx, db, func(tx *sql.Tx) error {
			if err := postgres.Exec(ctx, tx, oneWriter); err != nil {
				return err
			}
			ids, err := postgres.Select[string](ctx, tx,
				`SELECT subject FROM outbox_forgotten f WHERE NOT `+isAnnounced+` LIMIT $1`, limits.Listed)
			if err != nil {
				return err
			}
			more = len(ids) == limits.Listed
			for _, id := range ids {
				if err := announceForgotten(ctx, tx, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
