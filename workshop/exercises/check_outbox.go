package exercises

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/plugs"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Outbox checks exercise 3: a user gets 50 if and only if the user was saved.
func Outbox(register func(context.Context, *sql.DB, bus.Bus, events.Envelope) error) {
	plug := plugs.Registering(register)
	registerAnn := func(bounds explore.Bounds) func() explore.Subject {
		return func() explore.Subject {
			return explore.Subject{
				Migrate: bonusTables(outbox.Migrate, explore.SQL(usersTable)),
				Send: func(ctx context.Context, p *explore.Process) error {
					if err := plug.Action(ctx, p.DB, publishOnly{Publisher: p.Publisher}, ann); err != nil {
						return err
					}
					return p.Call("tells ann that she is registered")
				},
				Rule:   explore.Rule{Go: paidIfSaved},
				Bounds: bounds,
			}
		}
	}

	check.Exercise{
		Title:  "Exercise 3: replace save-then-publish with the outbox",
		Source: check.SourceOf(register),
		Searches: []check.Search{{
			Name:    "ann registers, and nothing goes wrong",
			Subject: registerAnn(noFaults),
		}, {
			Name:    "registration crashes, at each step in turn",
			Subject: registerAnn(upTo(1, explore.Crash)),
		}, {
			Name:    "a connection breaks, at each step in turn",
			Subject: registerAnn(upTo(1, explore.Error, explore.LostReply)),
		}},
		Live: []check.Live{
			{Name: "the real service is killed straight after its commit", Run: killRegistration(process.AfterCommit)},
			{Name: "the real service is killed just before its commit", Run: killRegistration(process.BeforeCommit)},
		},
		Plugs: map[string]process.Plug{plugName: plug},
		Stack: stack.Config{Plug: plugName},
	}.Main()
}

// SaveUser inserts the user that an event is about.
func SaveUser(ctx context.Context, tx *sql.Tx, event events.Envelope) error {
	return plugs.SaveUser(ctx, tx, event)
}

// Publish puts an event straight on the bus.
func Publish(b bus.Bus, event events.Envelope) error { return plugs.Publish(b, event) }

// usersTable is the registration service's.
const usersTable = `
	CREATE TABLE users (
		id            uuid PRIMARY KEY,
		email         text NOT NULL UNIQUE,
		name          text,
		referral_code text,
		registered_at timestamptz NOT NULL
	)`

// paidIfSaved gives bonus all that was published or waits in the outbox, and then looks at ann's balance.
func paidIfSaved(ctx context.Context, s explore.State) (string, error) {
	payloads, err := postgres.Select[[]byte](ctx, s.DB,
		`SELECT payload FROM outbox WHERE unsent AND topic = $1`, events.UserRegisteredType)
	if err != nil {
		return "", err
	}
	for _, m := range s.Published {
		if m.Topic == events.UserRegisteredType {
			payloads = append(payloads, m.Payload)
		}
	}

	for _, payload := range payloads {
		deliver := handled(bonus.GrantWelcomeBonus, message.NewMessage("", payload))
		if err := deliver(ctx, s.DB); err != nil {
			return "bonus cannot handle the event: " + err.Error(), ctx.Err()
		}
	}

	want, err := dueTo(ctx, s.DB, ann)
	if err != nil {
		return "", err
	}
	why := "ann is saved, but no event tells bonus of her."
	if want[ann] == 0 {
		why = "ann was never saved, but an event says that she has registered."
	}
	wrong, err := want.Compare(ctx, s.DB)
	if wrong != "" || err != nil {
		return wrong + "\n" + why, err
	}

	told := len(s.Calls) > 0
	if told && want[ann] == 0 {
		return "ann: expected balance 50, actual 0\nann was told that she is registered, but she is not saved.", nil
	}
	return "", nil
}

// dueTo is 50 for a user who is saved, and otherwise 0.
func dueTo(ctx context.Context, db *sql.DB, user string) (check.Balances, error) {
	due, err := postgres.One[int64](ctx, db, `SELECT 50 * count(*) FROM users WHERE id = $1`, user)
	return check.Balances{user: due}, err
}

func killRegistration(point process.Fault) func(context.Context, check.Services) error {
	return func(ctx context.Context, s check.Services) error {
		user := check.NewUser("ann")
		db, err := s.DB(ctx, stack.Registration)
		if err != nil {
			return err
		}

		if _, err := s.Arm(stack.Registration, point); err != nil {
			return err
		}
		if err := s.Order(stack.Registration, process.Order{Call: user}); err != nil {
			return err
		}
		if err := awaitStopOrReturn(ctx, s, point); err != nil {
			return err
		}
		if err := s.Crash(ctx, stack.Registration); err != nil {
			return err
		}

		want, err := dueTo(ctx, db, user)
		if err != nil {
			return err
		}
		return s.Expect(ctx, want)
	}
}

// awaitStopOrReturn does not insist on the fault, which lets an answer pass that saves the user without SaveUser.
func awaitStopOrReturn(ctx context.Context, s check.Services, point process.Fault) error {
	isEnd := func(e stack.Entry) bool { return e.Fault == point || e.Text == process.Returned }
	return stack.Until(ctx, "register stopped or returned", func() (bool, error) {
		entries, _ := s.Since(0)
		return slices.ContainsFunc(entries, isEnd), nil
	})
}

// publishOnly is the explorer's publisher as a bus.
type publishOnly struct {
	message.Publisher
	bus.Inspector // nil, like the next two: only a running service inspects or prunes its bus
	bus.Log
	bus.Remover
}

func (publishOnly) Ping(context.Context) error                   { return nil }
func (publishOnly) Rewind(context.Context, string, string) error { return errors.ErrUnsupported }

func (publishOnly) Progress(context.Context, string, string) (bus.Progress, error) {
	return bus.Progress{}, errors.ErrUnsupported
}

func (publishOnly) Subscribe(context.Context, string, string) (<-chan *message.Message, error) {
	return nil, errors.ErrUnsupported
}
