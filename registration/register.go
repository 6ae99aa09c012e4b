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
)

// register writes the user and its message in one transaction, so there is
// never one without the other.
func (u users) register(ctx context.Context, tx *sql.Tx, form Form) (User, error) {
	user := User{ID: events.NewID(), Form: form}
	message, err := u.announcement(user)
	if err != nil {
		return User{}, err
	}
	user.RegisteredAt, err = postgres.One[time.Time](seam.At(ctx, seam.SaveUser), tx, `
		INSERT INTO users (id, email, name, referral_code, registered_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (email) DO NOTHING RETURNING registered_at`,
		user.ID, user.Email, user.Name, user.ReferralCode, message.Time)
	if errors.Is(err, sql.ErrNoRows) {
		err = problem.Conflict("this email address is registered already")
	}
	if err != nil {
		return User{}, err
	}
	return user, outbox.Add(ctx, tx, message)
}

// announcement is an order to the bonus service, or a fact for whoever cares.
// Only the order has to know what a new user gets.
func (u users) announcement(user User) (events.Envelope, error) {
	if u.variant.SendsCommand() {
		return events.New(events.RegistrationSource, events.BonusGrantType, 1,
			events.BonusGrant{UserID: user.ID, Amount: 50})
	}
	return events.New(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: user.ID, ReferralCode: user.ReferralCode})
}
