package outbox

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/google/uuid"

	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

// Message is what a handler sends onward. Its topic is its type.
type Message struct {
	Source  string // the sending service, such as /referrals
	Type    string // such as bonus.grant
	Version int    // the schema version of Data
	Data    events.Data
}

// Publish sends a message from a handler, if and only if tx commits. cause is the
// message that is being handled, and its trace goes on in the new one.
//
// The new message's id is derived from the cause, the key and its own source and type.
// So a replay or a rewind sends the same id again, and receivers skip it. Messages of
// one cause and type need different keys, and one key must always go with the same data.
func Publish[T events.Data](ctx context.Context, tx *sql.Tx, cause ledger.Message[T], key string, m Message) error {
	if m.Source == "" || m.Type == "" || m.Version < 1 || m.Data == nil {
		return fmt.Errorf("publish %q: a message needs a source, a type, a version from 1 and data", m.Type)
	}
	e, err := events.New(m.Source, m.Type, m.Version, m.Data)
	if err != nil {
		return err
	}
	e.ID = derivedID(cause.Source, cause.ID, key, m.Source, m.Type)
	return Add(tracing.Under(ctx, cause.TraceParent, cause.TraceState), tx, e)
}

// derivedID must never change: receivers hold receipts for the ids that it has given.
func derivedID(parts ...string) string {
	var name []byte
	for _, part := range parts {
		name = fmt.Appendf(name, "%d:%s", len(part), part) // the length keeps "a", "bc" apart from "ab", "c"
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, name).String()
}
