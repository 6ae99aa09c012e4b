package explore

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
)

// built is what the subject's functions have made for one process.
type built struct {
	handlers map[receiver]message.HandlerFunc
	ledger   *ledger.Ledger
	routes   http.Handler
}

// receiver is one of a subject's handlers. The zero value is its Handler.
type receiver struct {
	topic    string // of one of its Subscribers
	isLedger bool
}

// build does what a program does when it starts.
func (p *Process) build(ctx context.Context) error {
	subject := p.run.search.Subject
	b := &built{handlers: map[receiver]message.HandlerFunc{}}
	handlers := map[receiver]message.NoPublishHandlerFunc{}
	if subject.Ledger != nil {
		l, err := subject.newLedger(ctx, p)
		if err != nil {
			return err
		}
		b.ledger = l
		handlers[receiver{isLedger: true}] = l.Receive
	}

	p.built = b
	if subject.Handler != nil {
		handlers[receiver{}] = subject.Handler(p)
	}
	for _, topic := range slices.Sorted(maps.Keys(subject.Subscribers)) {
		handlers[receiver{topic: topic}] = subject.Subscribers[topic](p)
	}
	if subject.Routes != nil && len(subject.Requests) > 0 {
		b.routes = subject.Routes(p)
	}

	for to, handler := range handlers {
		b.handlers[to] = p.withMiddleware(handler)
	}
	return nil
}

func (p *Process) withMiddleware(handler message.NoPublishHandlerFunc) message.HandlerFunc {
	wrapped := func(msg *message.Message) ([]*message.Message, error) { return nil, handler(msg) }
	for _, wrap := range slices.Backward(p.middleware) {
		wrapped = wrap(wrapped)
	}
	return wrapped
}
