package registration

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// forget removes a user's address, name and referral code. Commands hold none of those, so they stay.
func (u users) forget(ctx context.Context, f retention.Forget, _ web.Progress) (retention.Forgotten, error) {
	return u.outbox.Forget(ctx, f, events.UserRegisteredType, eraseUser)
}

func eraseUser(ctx context.Context, tx *sql.Tx, id string) (rows int64, _ error) {
	if err := postgres.Exec(ctx, tx, oneWriter); err != nil {
		return 0, err
	}
	form, err := postgres.One[Form](ctx, tx, `DELETE FROM users WHERE id = $1 RETURNING email, name, referral_code`, id)
	if err != nil {
		return 0, err
	}
	// A refused second try with this address has left a digest as well. These are the forms that can be guessed.
	answers, err := idempotency.Forget(ctx, tx, registerScope, `"id":"`+id+`"`,
		form, Form{Email: form.Email}, Form{Email: form.Email, Name: form.Name}, Form{Email: form.Email, ReferralCode: form.ReferralCode})
	return 1 + answers, err
}
