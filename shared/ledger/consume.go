package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
)

// consume routes each topic's batches to its consumers until ctx ends.
func (l *Ledger) consume(ctx context.Context) error {
	topics, ctx := errgroup.WithContext(ctx)
	for _, topic := range l.core.Types() {
		topics.Go(func() error { return l.consumeTopic(ctx, topic) })
	}
	return topics.Wait()
}

func (l *Ledger) consumeTopic(ctx context.Context, topic string) error {
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: limits.ShutdownTime}, bus.WatermillLogger(l.s.Log))
	if err != nil {
		return err
	}
	l.awaitRelease(ctx, topic)
	batches, err := l.subscribe(ctx, topic)
	if batches == nil {
		return err
	}
	s := &subscription{Ledger: l, topic: topic, turn: make(chan struct{}, 1), late: core.Failures{}}
	router.AddConsumerHandler(topic, topic, batches, func(msg *message.Message) error {
		err := s.receive(ctx, msg)
		if err != nil {
			bus.Pause(msg.Context(), limits.Poll, nil) // the nack brings the batch straight back
		}
		return err
	})
	return router.Run(ctx)
}

// subscribe waits for a bus that is down, which a router would not. It returns nothing if ctx ends first.
func (l *Ledger) subscribe(ctx context.Context, topic string) (subscribed, error) {
	for compared := l.compared; ctx.Err() == nil; bus.Pause(ctx, limits.Poll, nil) {
		var batches subscribed
		var err error
		if !compared {
			err = l.comparePositions(ctx)
		}
		if compared = err == nil; compared {
			batches, err = l.s.Bus.Subscribe(ctx, l.s.Name, topic)
		}
		switch {
		case err == nil:
			return batches, nil
		case errors.Is(err, bus.ErrRefused):
			return nil, fmt.Errorf("subscribe: %w", err)
		case ctx.Err() == nil:
			l.s.Log.Warn("cannot read the bus; trying again", "error", err)
		}
	}
	return nil, nil
}

// subscribed is a subscription that has begun, as a router wants it. It ends with its context.
type subscribed <-chan *message.Message

func (s subscribed) Subscribe(context.Context, string) (<-chan *message.Message, error) {
	return s, nil
}
func (subscribed) Close() error { return nil }

type subscription struct {
	*Ledger
	topic string

	// The bus brings a batch again at its ack deadline, while the first may still be running.
	turn chan struct{}
	// late holds the failures found in a batch that outlived a deadline. Trying
	// them again would outlive it again, and the batch would never be acked.
	late core.Failures
}

// receive processes one batch. When it returns nil, the router acks.
func (s *subscription) receive(ctx context.Context, msg *message.Message) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-msg.Context().Done():
	}
	if err := msg.Context().Err(); err != nil {
		return fmt.Errorf("the batch is on its way again: %w", err)
	}
	frame, err := bus.Unbatch(msg)
	if err != nil {
		return err
	}
	if position := skipsTo(frame); position > 0 {
		if err := s.lookForHoles(ctx, s.s.DB, s.topic, position); err != nil {
			return fmt.Errorf("look for holes: %w", err)
		}
	}
	messages := make([]core.Incoming, len(frame.Deliveries))
	for i, d := range frame.Deliveries {
		messages[i] = core.Incoming{UUID: d.UUID, Metadata: d.Metadata, Payload: d.Payload, Size: d.Size, Operation: operation.From(d.Metadata)}
	}
	part := func(from, to int) bus.Batch {
		return bus.Batch{Acked: frame.Acked, Deliveries: frame.Deliveries[from:to]}
	}
	err = s.core.ReceiveBatch(ctx, core.Batch{
		Type: s.topic, Messages: messages, Failed: s.late, MayQueue: true,
		Before: func(ctx context.Context, tx *sql.Tx, from, to int) error {
			return s.markRewound(ctx, tx, s.topic, part(from, to), messages[from:to])
		},
		After: func(ctx context.Context, tx *sql.Tx, from, to int) error {
			return advance(ctx, tx, s.topic, part(from, to))
		},
	})
	if err != nil {
		return fmt.Errorf("process a batch: %w", err)
	}
	if msg.Context().Err() == nil {
		clear(s.late)
	}
	return nil
}
