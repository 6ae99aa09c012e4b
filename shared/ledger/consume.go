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

// receive judges one batch. When it returns nil, the router acks.
func (s *subscription) receive(ctx context.Context, msg *message.Message) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := msg.Context().Err(); err != nil {
		return fmt.Errorf("the batch is on its way again: %w", err)
	}
	began := time.Now()
	batch, err := bus.Unbatch(msg)
	if err != nil {
		return err
	}
	h := hearing{arrivals: arriveAll(s.topic, batch.Deliveries), consumers: s.listeners(s.topic), failed: s.late}
	var verdicts []*verdict
	err = hear(ctx, s.s.DB, func(ctx context.Context, tx *sql.Tx, pieces int) error {
		if err := markRewound(ctx, tx, s.topic, batch, h.arrivals); err != nil {
			return err
		}
		h.pieces = pieces
		if verdicts, err = h.judge(ctx, tx); err != nil {
			return err
		}
		return advance(ctx, tx, s.topic, batch)
	})
	if err != nil {
		return fmt.Errorf("judge a batch: %w", err)
	}
	if msg.Context().Err() == nil {
		clear(s.late)
	}
	s.observe(ctx, began, verdicts)
	return nil
}

func arriveAll(topic string, deliveries []bus.Delivery) []*arrival {
	arrivals := make([]*arrival, len(deliveries))
	inParallel(len(deliveries), func(i int) {
		arrivals[i] = arrive(topic, deliveries[i].Payload, deliveries[i].Size)
		arrivals[i].operation = operation.From(deliveries[i].Metadata)
	})
	return arrivals
}
