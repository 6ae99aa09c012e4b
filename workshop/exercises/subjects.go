package exercises

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises/internal/check"
)

// This file has the parts from which the exercises build their searches.

// What may go wrong in a search.
var (
	noFaults    = upTo(1)
	oneRepeat   = upTo(1, explore.Repeat, explore.NewID)
	racingTwins = upTo(2, explore.Switch, explore.Repeat, explore.NewID) // two consumers get the same fact
)

// anyFault leaves out broken connections, which for a handler end as a crash does.
var anyFault = []explore.Fault{
	explore.Repeat, explore.NewID, explore.Later, explore.Reorder, explore.Switch, explore.Crash,
}

// upTo allows so many faults of these kinds in one schedule. With Switch there are two consumers.
func upTo(faults int, kinds ...explore.Fault) explore.Bounds {
	all := append(slices.Clone(anyFault), explore.Error, explore.LostReply)
	others := slices.DeleteFunc(all, func(f explore.Fault) bool { return slices.Contains(kinds, f) })
	return explore.Bounds{Faults: faults, Without: others}
}

// alone is upTo for any fault that one consumer can meet.
func alone(faults int) explore.Bounds {
	return upTo(faults, explore.Repeat, explore.NewID, explore.Later, explore.Reorder, explore.Crash)
}

// balances is the rule that each user ends with the wanted balance.
func balances(want check.Balances) explore.Rule {
	return explore.Rule{Go: func(ctx context.Context, s explore.State) (string, error) {
		return want.Compare(ctx, s.DB)
	}}
}

// registered returns a user.registered for each user.
func registered(users ...string) (messages []*message.Message) {
	for _, user := range users {
		data := events.UserRegistered{UserID: user}
		m := explore.Event(events.RegistrationSource, events.UserRegisteredType, 2, data)
		messages = append(messages, sentDaysAgo(2, m))
	}
	return messages
}

// sentDaysAgo changes today's date wherever a message has it. So that date in a table must come from the clock.
func sentDaysAgo(days int, m *message.Message) *message.Message {
	now := time.Now()
	then := []byte(now.AddDate(0, 0, -days).Format(time.DateOnly))
	for _, today := range []time.Time{now, now.UTC()} {
		m.Payload = bytes.ReplaceAll(m.Payload, []byte(today.Format(time.DateOnly)), then)
	}
	return m
}

// setup is a step in preparing the database from which each schedule starts.
type setup = func(context.Context, *sql.DB) error

// bonusTables makes the tables of the bonus service, and then takes the further steps.
func bonusTables(steps ...setup) setup {
	return func(ctx context.Context, db *sql.DB) error {
		if _, err := newLedger(ctx, db); err != nil {
			return err
		}
		migrate := explore.Migrations(bonus.Options{}.Service().Migrations)
		if err := migrate(ctx, db); err != nil {
			return err
		}

		for _, step := range steps {
			if err := step(ctx, db); err != nil {
				return err
			}
		}
		return nil
	}
}

func newLedger(ctx context.Context, db *sql.DB, contracts ...ledger.Consumer) (*ledger.Ledger, error) {
	return ledger.New(ctx, db, ledger.Config{Contracts: contracts, Log: slog.New(slog.DiscardHandler)})
}

// plain runs a handler in a transaction of its own. One that has ended that transaction fails from then on, as it
// does in the service. Otherwise its guard would let the next try succeed, and hide the mistake.
func plain[T events.Data](handle Handler[T]) func(*explore.Process) message.NoPublishHandlerFunc {
	return func(p *explore.Process) message.NoPublishHandlerFunc {
		var last error
		inTransaction := explore.Plain(handle)(p)
		return func(m *message.Message) error {
			if !errors.Is(last, sql.ErrTxDone) {
				last = inTransaction(m)
			}
			return last
		}
	}
}

// handled gives a message to a handler.
func handled[T events.Data](handle Handler[T], m *message.Message) setup {
	return func(_ context.Context, db *sql.DB) error {
		receive := explore.Plain(handle)(&explore.Process{DB: db})
		return receive(m)
	}
}

// spentAll empties a user's account, as a spend does.
func spentAll(user string) setup {
	return func(ctx context.Context, db *sql.DB) error {
		return postgres.Exec(ctx, db, `
			WITH spent AS (
				INSERT INTO account_events (user_id, version, type, amount, cause_key)
				SELECT user_id, version + 1, 'spent', balance, 'a purchase' FROM balances WHERE user_id = $1
			)
			UPDATE balances SET balance = 0, version = version + 1 WHERE user_id = $1`, user)
	}
}

// onLedger runs a subject as the real service would, which parks a message that keeps failing.
func onLedger(s explore.Subject, contracts ...ledger.Consumer) explore.Subject {
	s.Handler = nil
	s.Ledger = explore.Contracts(contracts...)
	return s
}
