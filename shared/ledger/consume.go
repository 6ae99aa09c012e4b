package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
)

// consume reads the bus until ctx ends, and waits for it while it is down.
func (l *Ledger) consume(ctx context.Context) error {
	for compared := l.compared; ctx.Err() == nil; compared = false {
		var err error
		if !compared {
			err = l.comparePositions(ctx)
		}
		if err == nil {
			err = l.route(ctx)
		}
		switch {
		case err == nil || errors.Is(err, bus.ErrRefused):
			return err
		case ctx.Err() == nil:
			l.s.Log.Warn("cannot read the bus; trying again", "error", err)
			bus.Pause(ctx, limits.Poll, nil)
		}
	}
	return nil
}

// route passes each topic's batches to its consumers until ctx ends.
func (l *Ledger) route(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx) // if one subscription fails, the others end
	defer stop()
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: limits.ShutdownTime}, bus.WatermillLogger(l.s.Log))
	if err != nil {
		return err
	}
	for _, topic := range l.core.Types() {
		s := &subscription{Ledger: l, topic: topic, turn: make(chan struct{}, 1), late: core.Failures{}}
		router.AddConsumerHandler(topic, topic, bus.Subscriber(l.s.Bus, l.s.Name), func(msg *message.Message) error {
			err := s.receive(ctx, msg)
			if err != nil {
				bus.Pause(msg.Context(), limits.Poll, nil) // the nack brings the batch straight back
			}
			return err
		})
	}
	if err := router.Run(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	return nil
}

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
			return markRewound(ctx, tx, s.topic, part(from, to), messages[from:to])
		},
		After: func(ctx context.Context, tx *sql.Tx, from, to int) error {
			if from == 0 && inspect.Of(s.s.Bus).System() == inspect.PostgreSQL {
				if err := recordHoles(ctx, tx, s.topic, holesIn(frame)); err != nil {
					return err
				}
			}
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
