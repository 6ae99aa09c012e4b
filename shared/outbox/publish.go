package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/google/uuid"

	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// Message is what a handler or a route sends. Its topic is its type.
type Message struct {
	Source  string // the sending service, such as /referrals
	Type    string // such as bonus.grant
	Version int    // the schema version of Data
	Data    events.Data

	// At, unless zero, makes the message a timer: it is published no earlier than this, by the
	// service's clock, and has this as its time. For 30 days from now: clock.Now(ctx).AddDate(0, 0, 30).
	At time.Time
}

// Publish sends a message from a handler, if and only if tx commits. cause is the
// message that is being handled, and its trace goes on in the new one.
//
// The new message's id is derived from the cause, the key and its own source and type.
// So a replay or a rewind sends the same id again, and receivers skip it. Messages of
// one cause and type need different keys, and one key must always go with the same data.
func Publish[T events.Data](ctx context.Context, tx *sql.Tx, cause ledger.Message[T], key string, m Message) error {
	e, err := m.envelope(ctx)
	if err != nil {
		return err
	}
	e.ID = derivedID(cause.Source, cause.ID, key, m.Source, m.Type)
	return addAt(tracing.Under(ctx, cause.TraceParent, cause.TraceState), tx, e, m.At)
}

// Send is Publish for code that handles no message, such as a route. The message gets a fresh id.
func Send(ctx context.Context, tx *sql.Tx, m Message) error {
	e, err := m.envelope(ctx)
	if err != nil {
		return err
	}
	return addAt(ctx, tx, e, m.At)
}

func (m Message) envelope(ctx context.Context) (events.Envelope, error) {
	if m.Source == "" || m.Type == "" || m.Version < 1 || m.Data == nil {
		return events.Envelope{},
			fmt.Errorf("publish %q: a message needs a source, a type, a version from 1 and data", m.Type)
	}
	e, err := events.New(m.Source, m.Type, m.Version, m.Data)
	if err != nil {
		return events.Envelope{}, err
	}
	at := m.At
	if at.IsZero() {
		at = clock.Now(ctx)
	}
	e.Time = at.UTC().Truncate(time.Microsecond)
	return e, nil
}

// derivedID must never change: receivers hold receipts for the ids that it has given.
func derivedID(parts ...string) string {
	var name []byte
	for _, part := range parts {
		name = fmt.Appendf(name, "%d:%s", len(part), part) // the length keeps "a", "bc" apart from "ab", "c"
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, name).String()
}
