package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"time"

	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/internal/request"
	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// Add stores a message in the caller's transaction. Its topic is its type.
// It refuses a message that is too large for the bus, or whose type cannot be a topic.
// [Send] also makes the envelope. A handler calls [Publish], which gives the message an id that a replay repeats.
func Add(ctx context.Context, tx *sql.Tx, e events.Envelope) error {
	return addAt(ctx, tx, e, time.Time{})
}

func addAt(ctx context.Context, tx *sql.Tx, e events.Envelope, at time.Time) error {
	if err := store(ctx, tx, e, at); err != nil {
		return fmt.Errorf("add %s to the outbox: %w", text.Short(e.Type, 80), err)
	}
	return nil
}

// stored is a message as the tables hold it.
type stored struct {
	topic, subject, traceParent string
	payload                     []byte
}

func store(ctx context.Context, tx *sql.Tx, e events.Envelope, at time.Time) error {
	e.TraceParent, e.TraceState = tracing.Of(ctx)
	e.RequestID = request.ID(ctx)
	payload, err := e.Marshal()
	if err != nil {
		return err
	}
	if err := checkSendable(e.Type, int64(len(payload))); err != nil {
		return err
	}
	m := stored{topic: e.Type, subject: events.CanonicalSubject(e.Subject), traceParent: e.TraceParent, payload: payload}
	ctx = seam.At(ctx, seam.AddToOutbox)
	if !at.IsZero() {
		return addTimer(ctx, tx, m, at)
	}
	published.Note(ctx) // so that the forwarder is woken when the request or the batch ends
	return postgres.Exec(ctx, tx, `
		INSERT INTO outbox (topic, subject, traceparent, payload) VALUES ($1, $2, $3, $4)`,
		m.topic, m.subject, m.traceParent, m.payload)
}

var topicName = regexp.MustCompile(`^[\w$:-]+(\.[\w$:-]+)*$`)

// checkSendable refuses a message that PostgreSQL's bus or JetStream could not carry whole.
func checkSendable(topic string, bytes int64) error {
	if !topicName.MatchString(topic) || len(topic) > limits.TopicBytes {
		return fmt.Errorf("the topic %s must be words of ASCII letters, digits and _-$: joined by dots, "+
			"at most %d bytes in all", text.Quote(topic), limits.TopicBytes)
	}
	if bytes > limits.MessageBytes {
		return fmt.Errorf("the message has %d bytes; the limit is %d", bytes, limits.MessageBytes)
	}
	return nil
}
