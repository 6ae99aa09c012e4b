package bus

import (
	"context"
	"errors"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"
)

// MessageSubscriber is an ordinary Watermill subscriber, for a bus from Open.
// It delivers one message at a time, whole, with its UUID and metadata. A new
// group reads from the start, and subscribers of one group share the work.
// A message comes again after a nack, or if it is not acked by the bus's
// AckDeadline. Closing the subscriber leaves the bus open.
func MessageSubscriber(b Bus, group string) message.Subscriber {
	closed, end := context.WithCancel(context.Background())
	return &messageSubscriber{bus: b, group: group, closed: closed, end: end}
}

// messageReader is what a bus needs for MessageSubscriber.
type messageReader interface {
	// readMessages subscribes until ctx ends, and then calls done: its channel is
	// closed, and every ack that it got is with the bus. After an error it does not.
	readMessages(ctx context.Context, group, topic string, done func()) (<-chan *message.Message, error)
}

type messageSubscriber struct {
	bus     Bus
	group   string
	closed  context.Context
	end     context.CancelFunc
	mu      sync.Mutex // so that nothing is added to reading once Close waits
	reading sync.WaitGroup
}

func (s *messageSubscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	reader, ok := s.bus.(messageReader)
	if !ok {
		return nil, errors.New("single messages can be read only from a bus that bus.Open returned")
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Err() != nil {
		return nil, errors.New("the subscriber is closed")
	}

	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.closed, cancel)
	s.reading.Add(1)
	done := func() {
		forget()
		cancel()
		s.reading.Done()
	}
	messages, err := reader.readMessages(ctx, s.group, topic, done)
	if err != nil {
		done()
	}
	return messages, err
}

func (s *messageSubscriber) Close() error {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading.Wait()
	return nil
}

// handOver offers a message, and waits for its answer until ctx ends.
func handOver(ctx context.Context, out chan<- *message.Message, msg *message.Message) (acked bool) {
	msg.SetContext(ctx)
	select {
	case out <- msg:
	case <-ctx.Done():
		return false
	}
	select {
	case <-msg.Acked():
	case <-msg.Nacked():
	case <-ctx.Done():
	}
	return !msg.Nack() // a nack fails only after an ack
}
