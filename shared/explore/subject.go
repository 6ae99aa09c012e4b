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
	"example.com/bonuslab/shared/explore/internal/command"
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

type urlKey struct{}

// Command is a Subject's Migrate that runs a tool of your own, with the variable DATABASE_URL.
func Command(name string, args ...string) func(context.Context, *sql.DB) error {
	return func(ctx context.Context, _ *sql.DB) error {
		url, _ := ctx.Value(urlKey{}).(string)
		return command.Run(ctx, append([]string{name}, args...), databaseVariable(url))
	}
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
			data, err := ledger.ReadJSON[T](e.Data)
			if err != nil {
				return fmt.Errorf("read the message's data: %w", err)
			}

			m := ledger.Message[T]{
				Source:      e.Source,
				ID:          e.ID,
				Type:        e.Type,
				Time:        e.Time,
				TraceParent: e.TraceParent,
				TraceState:  e.TraceState,
				Data:        data,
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
func (s Subject) complete() (Subject, error) {
	if err := s.checkParts(); err != nil {
		return s, err
	}
	if err := checkMessages(s.Messages); err != nil {
		return s, err
	}
	if err := s.Rule.check(len(s.Messages) + len(s.Requests)); err != nil {
		return s, err
	}
	if s.Program != nil {
		s.Bounds = s.Bounds.forProgram(s.SetID != nil)
	}
	bounds, err := s.Bounds.complete()
	if err != nil {
		return s, err
	}
	s.Bounds = bounds
	return s, nil
}

func (s Subject) checkParts() error {
	inGo := s.Handler != nil || s.Ledger != nil || s.Routes != nil || s.Send != nil || s.Background != nil
	switch {
	case s.Migrate == nil:
		return errors.New("the subject needs Migrate, such as explore.SQL(`CREATE TABLE …`)")
	case s.Program != nil && (inGo || len(s.Subscribers) > 0):
		return errors.New("a Program is explored alone, with nothing beside it that is built in Go")
	case s.Program != nil && len(s.Program.Command) == 0:
		return errors.New("the Program needs a Command")
	case s.Forward && s.Ledger == nil:
		return errors.New("the subject has Forward, but no Ledger to forward to")
	case s.Handler != nil && s.Ledger != nil && !s.Forward:
		return errors.New("the subject has both a Handler and a Ledger; give one, or Forward from the one to the other")
	}
	return s.checkWork()
}

func (s Subject) checkWork() error {
	consumes := s.Handler != nil || s.Ledger != nil || s.Program != nil
	needsMessages := s.Handler != nil || s.Send == nil && len(s.Requests) == 0
	hasMessages := len(s.Messages) > 0
	switch {
	case hasMessages && !consumes, needsMessages && !hasMessages:
		return errors.New("the subject needs Messages and a Handler, a Ledger or a Program; or else Requests or Send")
	case len(s.Requests) > 0 && s.Routes == nil:
		return errors.New("the subject has Requests, but no Routes to send them to")
	case len(s.Requests) > mostMessages:
		return fmt.Errorf("the subject has %d requests, and the limit is %d", len(s.Requests), mostMessages)
	}
	for i, request := range s.Requests {
		if _, err := request.forServer(context.Background()); err != nil {
			return fmt.Errorf("request %d: %w", i+1, err)
		}
	}
	return nil
}

func checkMessages(messages []*message.Message) error {
	if len(messages) > mostMessages {
		return fmt.Errorf("the subject has %d messages, and the limit is %d; two or three find most faults",
			len(messages), mostMessages)
	}
	for i, m := range messages {
		if m == nil {
			return fmt.Errorf("message %d is nil", i+1)
		}
		if len(m.Payload) > limits.MessageBytes {
			return fmt.Errorf("message %d has %d bytes; the limit is %d", i+1, len(m.Payload), limits.MessageBytes)
		}
		if first := slices.IndexFunc(messages, m.Equals); first < i {
			return fmt.Errorf(
				"messages %d and %d are the same, with the id %s; list it once, and the explorer repeats it",
				first+1, i+1, text.Quote(m.UUID))
		}
	}
	return nil
}
