package registration

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
)

var errTaken = problem.Conflict("this email address is registered already")

// register writes the user and its message in one transaction, so there is
// never one without the other.
func (u users) register(ctx context.Context, tx *sql.Tx, form Form) (User, error) {
	// This comes after the look for a stored answer, which may be from a time when the address was allowed.
	if err := checkMailbox(form.Email); err != nil {
		return User{}, err
	}
	user := User{ID: events.NewID(), Form: form}
	message, err := u.announcement(user)
	if err != nil {
		return User{}, err
	}
	message.Time = clock.Now(ctx).UTC().Truncate(time.Microsecond)
	user.RegisteredAt, err = save(ctx, tx, user, message.Time)
	if errors.Is(err, sql.ErrNoRows) {
		return User{}, errTaken
	}
	if err != nil {
		return User{}, err
	}
	return user, outbox.Add(ctx, tx, message)
}

// save inserts a user, and returns the time as it is stored. If the mailbox is taken, it returns sql.ErrNoRows.
func save(ctx context.Context, tx *sql.Tx, user User, at time.Time) (time.Time, error) {
	var mailbox *string
	if !isOwnKey(user.Email) {
		mailbox = new(mailboxKey(user.Email))
	}
	return postgres.One[time.Time](ctx, tx, `
		INSERT INTO users (id, email, name, referral_code, registered_at, mailbox, mailbox_is_folded)
		VALUES ($1, $2, $3, $4, $5, $6, true)
		ON CONFLICT DO NOTHING RETURNING registered_at`,
		user.ID, user.Email, user.Name, user.ReferralCode, at, mailbox)
}

// announcement states a fact, for whoever cares. It knows nothing of bonuses.
// The command variants send "give this user 50" instead: see unsafe_variants.go.
func (u users) announcement(user User) (events.Envelope, error) {
	if announce, found := otherVariants[u.variant]; found {
		return announce(user)
	}
	return events.New(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: user.ID, ReferralCode: user.ReferralCode})
}

// otherVariants has the announcement of each variant that sends another. unsafe_variants.go fills it.
var otherVariants = map[variant.Variant]func(User) (events.Envelope, error){}
