package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/rabbitmq/amqp091-go"
)

// A message on which an unmarshaler fails never reaches the ledger. Redis's subscriber stops at it,
// and RabbitMQ's gets it again for ever. These unmarshalers pass on a copy that the ledger parks.

// redisUnmarshaler takes any entry, also one that Watermill has not written.
type redisUnmarshaler struct {
	redisstream.DefaultMarshallerUnmarshaller
}

func (u redisUnmarshaler) Unmarshal(fields map[string]any) (*message.Message, error) {
	msg, err := u.DefaultMarshallerUnmarshaller.Unmarshal(fields)
	if err != nil {
		return unreadable(err, fields, nil), nil
	}
	return msg, nil
}

// amqpMarshaler takes any delivery, also one with a header that is no string.
type amqpMarshaler struct {
	amqp.DefaultMarshaler
}

func (m amqpMarshaler) Unmarshal(delivery amqp091.Delivery) (*message.Message, error) {
	msg, err := m.DefaultMarshaler.Unmarshal(delivery)
	if err != nil {
		return unreadable(err, delivery.Headers, delivery.Body), nil
	}
	return msg, nil
}

// unreadable holds the fields, one on a line, and then the body. That is no CloudEvent, so it is parked.
// The cause is only logged: its words can differ in a redelivery, which would then be parked again.
func unreadable(cause error, fields map[string]any, body []byte) *message.Message {
	logger.Error("Cannot unmarshal a message; the ledger will park it", cause, nil)
	payload := []byte("Watermill cannot unmarshal this message.\n")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		payload = fmt.Appendf(payload, "%q: %#v\n", name, fields[name])
	}
	return message.NewMessage("", fmt.Appendf(payload, "\n%s", body))
}
