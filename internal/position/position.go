// Package position lets the outbox learn where the bus has stored a message.
// Watermill's Publish returns only an error, so the answer travels in the message's context.
package position

import (
	"context"

	"github.com/ThreeDotsLabs/watermill/message"
)

// StampKey is the metadata by which an outbox knows its own messages on the bus.
const StampKey = "outbox"

type key struct{}

// Ask returns where Tell will put a message's position. That stays 0 with a publisher that does not tell.
func Ask(msg *message.Message) *int64 {
	answer := new(int64)
	msg.SetContext(context.WithValue(msg.Context(), key{}, answer))
	return answer
}

// Tell says where a message has been stored, if anyone has asked.
func Tell(msg *message.Message, position int64) {
	if answer, asked := msg.Context().Value(key{}).(*int64); asked {
		*answer = position
	}
}
