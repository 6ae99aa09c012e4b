// Package plugs is the code that stories put into the real services.
package plugs

import (
	"context"
	"database/sql"
	"embed"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/process"
)

// The names of the plugs.
const (
	TableAlone      = "table-alone"
	TableOnCommand  = "table-on-command"
	AckFirst        = "ack-first"
	SaveThenPublish = "save-then-publish"
	SaveWithOutbox  = "save-with-outbox"
)

// Source is for showing them.
//
//go:embed stories.go
var Source embed.FS

// All returns them by name.
func All() map[string]process.Plug {
	return map[string]process.Plug{
		TableAlone:      {Contracts: bare.OnEvent(ledger.Handle(bonus.GrantWelcomeBonus))},
		TableOnCommand:  {Contracts: bare.OnCommand(events.BonusGrantV1, ledger.Handle(grantOncePerUser))},
		AckFirst:        {Receive: ackFirst},
		SaveThenPublish: Registering(saveThenPublish),
		SaveWithOutbox:  Registering(saveWithOutbox),
	}
}

// registerFunc saves the user that an event is about, and sees to it that the event gets out.
type registerFunc = func(context.Context, *sql.DB, bus.Bus, events.Envelope) error

// Registering is a plug whose action takes a user's id, and registers that user.
func Registering(register registerFunc) process.Plug {
	return process.Plug{Action: func(ctx context.Context, db *sql.DB, b bus.Bus, user string) error {
		data := events.UserRegistered{UserID: user}
		event, err := events.New(events.RegistrationSource, events.UserRegisteredType, 2, data)
		if err != nil {
			return err
		}
		return register(ctx, db, b, event)
	}}
}

// SaveUser inserts the user that an event is about.
func SaveUser(ctx context.Context, tx *sql.Tx, event events.Envelope) error {
	return postgres.Exec(seam.At(ctx, seam.SaveUser), tx,
		`INSERT INTO users (id, email, registered_at) VALUES ($1, $2, now())`,
		event.Subject, event.Subject+"@example.com")
}

// Publish puts an event straight on the bus.
func Publish(b bus.Bus, event events.Envelope) error {
	payload, err := event.Marshal()
	if err != nil {
		return err
	}
	return b.Publish(event.Type, message.NewMessage(event.ID, payload))
}
