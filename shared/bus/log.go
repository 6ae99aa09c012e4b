package bus

import (
	"context"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Log is a topic as it is stored, read by position and for no group. With it,
// a service can compare its database with the bus after one of them has lost its past.
type Log interface {
	// Head is the position of the newest message that a topic has had, or 0.
	Head(ctx context.Context, topic string) (int64, error)

	// Read returns the first messages after a position, as far as until, and no more than a batch holds.
	// If it returns none, there is none.
	Read(ctx context.Context, topic string, after, until int64) ([]Delivery, error)

	// ReadMessages is Read for the outbox, which knows only Watermill's types. Its keys are the positions.
	ReadMessages(ctx context.Context, topic string, after, until int64) (map[int64]*message.Message, error)

	// Join makes a group that has read nothing, unless it exists. Until it leaves, no prune takes what it has not read.
	Join(ctx context.Context, group, topic string) error
	Leave(ctx context.Context, group, topic string) error
}

func byPosition(deliveries []Delivery) map[int64]*message.Message {
	msgs := make(map[int64]*message.Message, len(deliveries))
	for _, d := range deliveries {
		msgs[d.Position] = &message.Message{UUID: d.UUID, Metadata: d.Metadata, Payload: d.Payload}
	}
	return msgs
}
