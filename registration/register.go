package registration

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
)

// register writes the user and its message in one transaction, so there is
// never one without the other.
func (u users) register(ctx context.Context, tx *sql.Tx, form Form, mailbox string) (User, error) {
	if err := checkMailbox(form.Email); err != nil {
		return User{}, err
	}
	user := User{ID: events.NewID(), Form: form}
	message, err := u.announcement(user)
	if err != nil {
		return User{}, err
	}
	user.RegisteredAt, err = save(ctx, tx, user, mailbox, message.Time)
	if errors.Is(err, sql.ErrNoRows) {
		err = problem.Conflict("this email address is registered already")
	}
	if err != nil {
		return User{}, err
	}
	return user, outbox.Add(ctx, tx, message)
}

// save returns sql.ErrNoRows if the mailbox is taken. It can tell only once every stored user has a key.
func save(ctx context.Context, tx *sql.Tx, user User, mailbox string, at time.Time) (time.Time, error) {
	for filled := true; ; {
		stored, err := postgres.One[time.Time](seam.At(ctx, seam.SaveUser), tx, `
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

// announcement states a fact, for whoever cares. It knows nothing of bonuses.
func (u users) announcement(user User) (events.Envelope, error) {
	if announce, found := otherVariants[u.variant]; found {
		return announce(user)
	}
	return events.New(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: user.ID, ReferralCode: user.ReferralCode})
}

// otherVariants has the announcement of each variant that sends another.
var otherVariants = map[variant.Variant]func(User) (events.Envelope, error){}
