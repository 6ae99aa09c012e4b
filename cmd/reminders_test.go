package cmd_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing/fstest"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
)

// reminders is a third service, which the test program becomes when it is run under that name. It keeps a
// user's referral code in every place that a service can: a table, a timer, a message of its own, and a retry's error.
var reminders = service.Definition{
	Name: "reminders",
	Migrations: fstest.MapFS{"migrations/001_codes.sql": {Data: []byte(`-- +goose Up
		CREATE TABLE codes (user_id uuid PRIMARY KEY, code text);
		ALTER TABLE codes ALTER code SET STATISTICS 0;`)}},
	Contracts: []ledger.Consumer{onRegistration("remind@1", remind), onRegistration("stumble@1", stumble)},

	Forget: func(ctx context.Context, tx *sql.Tx, user string) (int64, error) {
		return postgres.One[int64](ctx, tx, `DELETE FROM codes WHERE user_id = $1 RETURNING 1`, user)
	},
	PersonalTopics: []string{events.UserRegisteredType, "code.noted"},
}

type registeredMessage = ledger.Message[events.UserRegistered]

func onRegistration(name string, handle ledger.HandlerFunc[events.UserRegistered]) ledger.Consumer {
	return ledger.Contract[events.UserRegistered]{
		Name:          name,
		Owner:         "the tests",
		Sources:       []string{events.RegistrationSource},
		Type:          events.UserRegisteredType,
		Readers:       ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2},
		ResultVersion: 1,
		Effect:        ledger.Handle(handle),
		Retries:       []time.Duration{time.Hour},
	}
}

func remind(ctx context.Context, tx *sql.Tx, m registeredMessage) (bool, error) {
	noted := outbox.Message{Source: "/reminders", Type: "code.noted", Version: 1, Data: m.Data}
	if err := outbox.Publish(ctx, tx, m, "", noted); err != nil {
		return false, err
	}
	timer := outbox.Message{
		Source: "/reminders", Type: "code.due", Version: 1, Data: m.Data, At: clock.Now(ctx).Add(time.Hour),
	}
	if err := outbox.Publish(ctx, tx, m, "", timer); err != nil {
		return false, err
	}
	return postgres.Changed(ctx, tx, `INSERT INTO codes VALUES ($1, $2)`, m.Data.UserID, m.Data.Code())
}

func stumble(_ context.Context, _ *sql.Tx, m registeredMessage) (bool, error) {
	return false, fmt.Errorf("stumbled over %s", m.Data.Code())
}
