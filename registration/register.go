package registration

import (
	"context"
	"database/sql"
	"errors"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
)

// register writes the user and its message in one transaction, so there is
// never one without the other.
func (u users) register(ctx context.Context, tx *sql.Tx, form Form) (User, error) {
	if err := checkMailbox(form.Email); err != nil {
		return User{}, err
	}
	user := User{ID: events.NewID(), Form: form}
	message, err := u.announcement(user)
	if err != nil {
		return User{}, err
	}
	user.RegisteredAt, err = save(ctx, tx, user, mailboxKey(form.Email), message.Time)
	if errors.Is(err, sql.ErrNoRows) {
		return User{}, problem.Conflict("this email address is registered already")
	}
	if err != nil {
		return User{}, err
	}
	return user, outbox.Add(ctx, tx, message)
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

// otherVariants has the announcement of each variant that sends another.
var otherVariants = map[variant.Variant]func(User) (events.Envelope, error){}
