package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
)

// consume routes each topic's batches to its consumers until ctx ends.
func (l *Ledger) consume(ctx context.Context) error {
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: limits.ShutdownTime}, bus.WatermillLogger(l.s.Log))
	if err != nil {
		return err
	}
	for _, topic := range l.topics() {
		s := &subscription{Ledger: l, topic: topic, late: map[failure]string{}}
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
	turn sync.Mutex
	// late holds the failures found in a batch that outlived a deadline. Trying
	// them again would outlive it again, and the batch would never be acked.
	late map[failure]string
}

// receive processes one batch. When it returns nil, the router acks.
func (s *subscription) receive(ctx context.Context, msg *message.Message) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := msg.Context().Err(); err != nil {
		return fmt.Errorf("the batch is on its way again: %w", err)
	}
	began := time.Now()
	frame, err := bus.Unbatch(msg)
	if err != nil {
		return err
	}
	b := batch{deliveries: parseAll(s.topic, frame.Deliveries), consumers: s.consumersOf(s.topic), failed: s.late}
	var outcomes []*outcome
	err = process(ctx, s.s.DB, func(ctx context.Context, tx *sql.Tx, pieces int) error {
		if err := markRewound(ctx, tx, s.topic, frame, b.deliveries); err != nil {
			return err
		}
		b.pieces = pieces
		if outcomes, err = b.decide(ctx, tx); err != nil {
			return err
		}
		return advance(ctx, tx, s.topic, frame)
	})
	if err != nil {
		return fmt.Errorf("process a batch: %w", err)
	}
	if msg.Context().Err() == nil {
		clear(s.late)
	}
	s.observe(ctx, began, outcomes)
	return nil
}

func parseAll(topic string, sent []bus.Delivery) []*delivery {
	deliveries := make([]*delivery, len(sent))
	inParallel(len(sent), func(i int) {
		deliveries[i] = parse(topic, sent[i].Payload, sent[i].Size)
		deliveries[i].operation = operation.From(sent[i].Metadata)
	})
	return deliveries
}
