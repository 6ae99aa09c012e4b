package registration

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/postgres"
)

// eraseUser is the service's own part of forget: it removes a user's address, name and referral code.
func eraseUser(ctx context.Context, tx *sql.Tx, id string) (rows int64, err error) {
	if err := postgres.Exec(ctx, tx, oneWriter); err != nil {
		return 0, err
	}
	form, err := postgres.One[Form](ctx, tx, `DELETE FROM users WHERE id = $1 RETURNING email, name, referral_code`, id)
	if err != nil {
		return 0, err
	}
	// A refused second try with this address has left a digest as well. These are the forms that can be guessed.
	requests := []Form{
		form,
		{Email: form.Email},
		{Email: form.Email, Name: form.Name},
		{Email: form.Email, ReferralCode: form.ReferralCode},
	}
	answers, err := idempotency.Forget(ctx, tx, registerScope, `"id":"`+id+`"`, requests...)
	return 1 + answers, err
}
