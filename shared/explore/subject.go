package explore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// SQL is a Subject's Migrate that runs some statements.
func SQL(statements string) func(context.Context, *sql.DB) error {
	return func(ctx context.Context, db *sql.DB) error { return postgres.Exec(ctx, db, statements) }
}

// Migrations is a Subject's Migrate that applies the goose files in the folder "migrations".
func Migrations(files fs.FS) func(context.Context, *sql.DB) error {
	return func(ctx context.Context, db *sql.DB) error { return postgres.Migrate(ctx, db, "subject", files) }
}

// Plain is a Subject's Handler for a plain handler, with no ledger behind it. Each
// message is a CloudEvent whose data is a T, and gets a transaction of its own.
func Plain[T events.Data](handle ledger.HandlerFunc[T]) func(*Process) message.NoPublishHandlerFunc {
	return func(p *Process) message.NoPublishHandlerFunc {
		return func(msg *message.Message) error {
			e, err := events.Parse(msg.Payload)
			if err != nil {
				return fmt.Errorf("the message is no CloudEvent, such as explore.Event makes: %w", err)
			}
			m := ledger.Message[T]{Source: e.Source, ID: e.ID, Type: e.Type, Time: e.Time, TraceParent: e.TraceParent, TraceState: e.TraceState}
			if m.Data, err = ledger.ReadJSON[T](e.Data); err != nil {
				return fmt.Errorf("read the message's data: %w", err)
			}
			return postgres.InTx(msg.Context(), p.DB, func(tx *sql.Tx) error {
				_, err := handle(msg.Context(), tx, m)
				return err
			})
		}
	}
}

// Contracts is a Subject's Ledger for contracts that need nothing from their process.
func Contracts(contracts ...ledger.Consumer) func(*Process) ledger.Config {
	return func(*Process) ledger.Config { return ledger.Config{Contracts: contracts} }
}

// complete fills in the defaults, and refuses what cannot work.
func (s Subject) complete() (_ Subject, err error) {
	switch consumes := s.Handler != nil || s.Ledger != nil; {
	case s.Migrate == nil:
		return s, errors.New("the subject needs Migrate, such as explore.SQL(`CREATE TABLE …`)")
	case s.Handler != nil && s.Ledger != nil:
		return s, errors.New("the subject has both a Handler and a Ledger; give one")
	case consumes != (len(s.Messages) > 0) || !consumes && s.Send == nil:
		return s, errors.New("the subject needs Messages and a Handler or a Ledger, or else Send")
	case len(s.Messages) > mostMessages:
		return s, fmt.Errorf("the subject has %d messages, and the limit is %d; two or three find most faults", len(s.Messages), mostMessages)
	}
	for i, m := range s.Messages {
		if m == nil {
			return s, fmt.Errorf("message %d is nil", i+1)
		}
		if len(m.Payload) > limits.MessageBytes {
			return s, fmt.Errorf("message %d has %d bytes; the limit is %d", i+1, len(m.Payload), limits.MessageBytes)
		}
		if first := slices.IndexFunc(s.Messages, m.Equals); first < i {
			return s, fmt.Errorf("messages %d and %d are the same, with the id %s; list it once, and the explorer repeats it", first+1, i+1, text.Quote(m.UUID))
		}
	}
	if err := s.Rule.check(len(s.Messages)); err != nil {
		return s, err
	}
	s.Bounds, err = s.Bounds.complete()
	return s, err
}
