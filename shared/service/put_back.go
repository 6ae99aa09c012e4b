package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
)

// OwnEvent says how a service gets back what one of its own messages stood for. [PutBack] makes one.
type OwnEvent struct {
	eventType string
	putBack   func(context.Context, *sql.Tx, events.Envelope) error
}

// ErrLost is what a function for [PutBack] returns if the message does not hold enough.
// The status command then lists the message's subject, until an operator accepts the loss.
var ErrLost = errors.New("it cannot be put back")

// PutBack is for the messages of one type that the service sends. After a restore, putBack gets each one that
// is on the bus and that the database has lost, once, oldest first. It writes in tx what the lost transaction wrote,
// but for the message itself. It checks no rule: the thing has happened. After an error it is tried again.
func PutBack[T events.Data](
	eventType string, readers ledger.Readers[T], putBack func(context.Context, *sql.Tx, ledger.Message[T]) error,
) OwnEvent {
	return OwnEvent{eventType: eventType, putBack: func(ctx context.Context, tx *sql.Tx, e events.Envelope) error {
		read, found := readers[e.SchemaVersion]
		if !found {
			return fmt.Errorf("its PutBack has no reader for version %d", e.SchemaVersion)
		}
		data, err := read(e.Data)
		if err != nil {
			return err
		}
		return putBack(ctx, tx, ledger.Message[T]{Source: e.Source, ID: e.ID, Type: e.Type, Time: e.Time, Data: data})
	}}
}

func (d Definition) ownEvent(eventType string) (_ OwnEvent, found bool) {
	for _, own := range d.OwnEvents {
		if own.eventType == eventType {
			return own, true
		}
	}
	if eventType == events.UserForgottenType && d.Forget != nil {
		return PutBack(eventType, ledger.Readers[events.UserForgotten]{1: events.UserForgottenV1}, d.eraseAgain), true
	}
	return OwnEvent{}, false
}

func (d Definition) eraseAgain(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserForgotten]) error {
	_, err := d.erase(ctx, tx, m.Data.UserID)
	if errors.Is(err, sql.ErrNoRows) { // the user is newer than the backup too
		return nil
	}
	return err
}

// publishedTopics are where the service's own messages can be.
func (d Definition) publishedTopics() (topics []string) {
	for _, m := range d.Publishes {
		topics = append(topics, m.Type)
	}
	for _, own := range d.OwnEvents {
		topics = append(topics, own.eventType)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// putBack says whether the effect of a lost message is back, or will be once the gaps are read.
func (s *Service) putBack(ctx context.Context, tx *sql.Tx, e events.Envelope) (isBack bool, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	if isFromHandler(e) {
		return true, nil
	}
	own, found := s.definition.ownEvent(e.Type)
	if !found {
		return false, nil
	}
	err = own.putBack(ctx, tx, e)
	if errors.Is(err, ErrLost) {
		return false, nil
	}
	if err != nil || e.RequestID == "" {
		return true, err
	}
	return true, idempotency.NoteRestored(ctx, tx, e.RequestID)
}

// isFromHandler knows the ids that outbox.Publish derives. That handler runs again when the gap is read.
func isFromHandler(e events.Envelope) bool {
	id, err := uuid.Parse(e.ID)
	return err == nil && id.Version() == 5
}
