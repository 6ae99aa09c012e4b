package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/operation"
)

// Receive is the handler for a Watermill router:
//
//	router.AddConsumerHandler("welcome", "user.registered", subscriber, ledger.Receive)
//
// It gives the message to each contract of its type. It returns nil, which
// acks, once the message has had its effect, was a repeat, is parked, or is in
// the queue that [Ledger.Run] works off. An error means that the database failed or
// that the message's context ended, and the message must be delivered again.
// Calls may run at the same time.
func (l *Ledger) Receive(msg *message.Message) error {
	parsed := l.parse(&Incoming{
		UUID:      msg.UUID,
		Metadata:  msg.Metadata,
		Payload:   msg.Payload,
		Operation: operation.From(msg.Metadata),
	})
	types, err := l.typesFor(msg.Context(), parsed.Type)
	if err != nil {
		return err
	}
	for _, eventType := range types {
		b := batch{
			ledger:        l,
			deliveries:    []*delivery{l.address(parsed, eventType)},
			consumers:     l.consumersOf(eventType),
			fromBroker:    true,
			mayQueue:      l.running.Load(),
			interruptible: true,
		}
		if _, err := b.process(msg.Context()); err != nil {
			return err
		}
	}
	return nil
}

// typesFor says whose contracts get a message. One that is unreadable, or of a
// type that nobody reads, goes to be parked: to the contracts whose type is the
// topic's name or, if there are none, to all.
func (l *Ledger) typesFor(ctx context.Context, messageType string) ([]string, error) {
	own := l.Types()
	if len(own) == 0 {
		return nil, errors.New("the ledger has no contract")
	}
	if slices.Contains(own, messageType) {
		return []string{messageType}, nil
	}
	all, err := l.Topics(ctx) // another replica may read it
	if err != nil {
		return nil, err
	}
	for _, candidate := range []string{messageType, message.SubscribeTopicFromCtx(ctx)} {
		if slices.Contains(all, candidate) {
			return []string{candidate}, nil
		}
	}
	return own, nil
}
