package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
)

// Receive is the handler for a Watermill router:
//
//	router.AddConsumerHandler("welcome", "user.registered", subscriber, ledger.Receive)
//
// It gives the message to each contract of its type. It returns nil, which acks, once the
// message has had its effect, was a repeat, is parked, or is in the queue that [Ledger.Run]
// works off. A message whose handler fails, or whose context ends, goes into that queue.
// An error means that the database failed, and the message must be delivered again.
// Calls may run at the same time.
//
// Start Run first: until then, nothing works off a queue. A failing message
// then gets six attempts within half a second, and is parked.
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
		b := l.fromBroker(eventType, []*delivery{l.address(parsed, eventType)})
		b.noQueue = !l.running.Load()
		_, err := b.tryOnce(msg.Context())
		switch {
		case err == nil:
			continue
		case l.running.Load():
			err = b.queueFailed(msg.Context(), err)
		default:
			err = b.finishWithoutQueue(msg.Context(), err)
		}
		if err != nil {
			b.noteTrouble(err)
			return err
		}
	}
	return nil
}

func (l *Ledger) fromBroker(eventType string, deliveries []*delivery) batch {
	return batch{
		ledger:     l,
		deliveries: deliveries,
		consumers:  l.consumersOf(eventType),
		origin:     fromBroker,
		timeLimit:  limits.FirstTryTime,
	}
}

// queueFailed follows a try that did not commit. Another transaction, which runs no handler,
// puts the batch into the queues. If that one fails too, there is an outage.
func (b batch) queueFailed(ctx context.Context, tried error) error {
	if f, failed := errors.AsType[*failure](tried); failed {
		d, c := f.culprit(b)
		// After a lost connection, a message keeps its place: the queue will show whether it is to blame.
		if d != nil && (f.cause != Interrupted || f.certain) {
			b.ledger.blame(d, c, f)
		}
	}
	b.origin = fromFailure
	b.timeLimit = limits.TransactionTime
	_, err := b.tryOnce(context.WithoutCancel(ctx))
	return err
}

func (b batch) noteTrouble(err error) {
	for _, c := range b.consumers {
		c.health.noteTrouble(err)
	}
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
