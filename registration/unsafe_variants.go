package registration

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/variant"
)

// These variants exist to fail. Nothing else in the service refers to this
// file, so a team can delete it.

func init() {
	otherVariants[variant.Command] = grantCommand
	otherVariants[variant.CommandDedup] = grantCommand
}

// grantCommand is an order to the bonus service, so it has to know what a new user gets.
func grantCommand(user User) (events.Envelope, error) {
	return events.New(events.RegistrationSource, events.BonusGrantType, 1,
		events.BonusGrant{UserID: user.ID, Amount: 50})
}
