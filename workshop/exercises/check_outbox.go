package exercises

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/plugs"
)

// Outbox checks exercise 3: a user gets 50 if and only if the user was saved.
func Outbox(register func(context.Context, *sql.DB, bus.Bus, events.Envelope) error) {
	plug := plugs.Registering(register)
	registerAnn := func(bounds explore.Bounds) func() check.Search {
		return func() check.Search {
			return check.Search{Subject: explore.Subject{
				Migrate: bonusTables(outbox.Migrate, explore.SQL(usersTable)),
				Send: func(ctx context.Context, p *explore.Process) error {
					if err := plug.Action(ctx, p.DB, publishOnly{Publisher: p.Publisher}, ann); err != nil {
						return err
					}
					return p.Call("tells ann that she is registered")
				},
				Rule:   judge.Rule(paidIfSaved),
				Bounds: bounds,
			}}
		}
	}

	check.Exercise{
		Title:  "Exercise 3: replace save-then-publish with the outbox",
		Source: check.SourceOf(register),
		Checks: []check.Check{
			{Name: "ann registers, and nothing goes wrong", Make: registerAnn(noFaults)},
			{Name: "registration crashes", Make: registerAnn(oneCrash)},
			{Name: "a connection breaks", Make: registerAnn(oneBreak)},
		},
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
func paidIfSaved(ctx context.Context, s explore.State) (judge.Finding, error) {
	payloads, err := postgres.Select[[]byte](ctx, s.DB,
		`SELECT payload FROM outbox WHERE unsent AND topic = $1`, events.UserRegisteredType)
	if err != nil {
		return judge.Finding{}, err
	}
	for _, m := range s.Published {
		if m.Topic == events.UserRegisteredType {
			payloads = append(payloads, m.Payload)
		}
	}

	for _, payload := range payloads {
		deliver := handled(bonus.GrantWelcomeBonus, message.NewMessage("", payload))
		if err := deliver(ctx, s.DB); err != nil {
			return judge.Finding{Refused: err.Error()}, ctx.Err()
		}
	}

	saved, err := postgres.One[bool](ctx, s.DB, `SELECT EXISTS (SELECT FROM users WHERE id = $1)`, ann)
	if err != nil {
		return judge.Finding{}, err
	}
	want := judge.Balances{ann: 0}
	if told := len(s.Calls) > 0; saved || told && len(payloads) == 0 {
		want[ann] = 50
	}
	return want.CheckAccounts(ctx, s.DB)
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
