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
		s := &subscription{Ledger: l, topic: topic}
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
	// late holds the failures of a batch that outlived its ack deadline. Trying
	// them again would outlive it again, and the batch would never be acked.
	late map[failure]string
}

// receive judges one batch. When it returns nil, the router acks.
func (s *subscription) receive(ctx context.Context, msg *message.Message) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if msg.Context().Err() != nil {
		return nil // nobody waits for this ack any more: the batch is on its way again
	}
	began := time.Now()
	batch, err := bus.Unbatch(msg)
	if err != nil {
		return err
	}
	h := hearing{consumers: s.listeners(s.topic), failed: s.late}
	for _, d := range batch.Deliveries {
		a := arrive(s.topic, d.Payload, d.Size)
		a.operation = operation.From(d.Metadata)
		h.arrivals = append(h.arrivals, a)
	}
	var verdicts []*verdict
	err = hear(ctx, s.s.DB, func(ctx context.Context, tx *sql.Tx, isolate bool) error {
		if err := markRewound(ctx, tx, s.topic, batch, h.arrivals); err != nil {
			return err
		}
		h.isolate = isolate
		if verdicts, err = h.judge(ctx, tx); err != nil {
			return err
		}
		return advance(ctx, tx, s.topic, batch)
	})
	if err != nil {
		return fmt.Errorf("judge a batch: %w", err)
	}
	s.late = map[failure]string{}
	for _, v := range verdicts {
		if v.decision == HandlerFailed && msg.Context().Err() != nil {
			s.late[failure{v.by.name, v.digest}] = v.reason
		}
	}
	s.observe(ctx, began, verdicts)
	return nil
}
