package exercises

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// SaveUser inserts the user that an event is about.
func SaveUser(ctx context.Context, tx *sql.Tx, event events.Envelope) error {
	return postgres.Exec(seam.At(ctx, seam.SaveUser), tx, `INSERT INTO users (id, email, registered_at) VALUES ($1, $2, now())`,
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

// Outbox checks exercise 3. The participant's function runs inside the registration process.
func Outbox(register func(context.Context, *sql.DB, bus.Bus, events.Envelope) error) {
	plug := process.Plug{Action: func(ctx context.Context, db *sql.DB, b bus.Bus, user string) error {
		event, err := events.New(events.RegistrationSource, events.UserRegisteredType, 2, events.UserRegistered{UserID: user})
		if err != nil {
			return err
		}
		return register(ctx, db, b, event)
	}}
	run("Exercise 3: replace save-then-publish with the outbox", plug, stack.Config{Plug: plugName},
		check{"nothing goes wrong", registerCalmly},
		check{"registration is killed straight after its commit", killRegistration(process.AfterCommit, 50)},
		check{"registration is killed just before its commit, so there is no user", killRegistration(process.BeforeCommit, 0)})
}

func registerCalmly(ctx context.Context, t trial) error {
	user := events.NewID()
	if err := t.Order(stack.Registration, process.Order{Call: user}); err != nil {
		return err
	}
	var failure error
	err := stack.Until(ctx, "register returned", func() (returned bool, _ error) {
		entries, _ := t.Since(0)
		for _, e := range entries {
			if cause, failed := strings.CutPrefix(e.Text, process.Failed); failed {
				failure = fmt.Errorf("register failed: %s", cause)
			}
			returned = returned || e.Text == process.Returned
		}
		return returned, nil
	})
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	return t.expect(ctx, user, 50)
}

func killRegistration(point process.Fault, want int64) func(context.Context, trial) error {
	return func(ctx context.Context, t trial) error {
		user := events.NewID()
		err := t.under(ctx, stack.Registration, point, func() error { return t.Order(stack.Registration, process.Order{Call: user}) })
		if err == nil {
			err = t.crash(ctx, stack.Registration)
		}
		if err != nil {
			return err
		}
		return t.expect(ctx, user, want)
	}
}
