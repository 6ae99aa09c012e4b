package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
)

// consume hands each topic's batches to the ledger until ctx ends.
// compared says that the positions have been compared with the bus since the start.
func (s *Service) consume(ctx context.Context, compared bool) error {
	topics, ctx := errgroup.WithContext(ctx)
	for _, topic := range s.Ledger.Types() {
		sub := &subscription{
			Service:  s,
			topic:    topic,
			compared: compared,
			turn:     make(chan struct{}, 1),
		}
		topics.Go(func() error { return sub.run(ctx) })
	}
	return topics.Wait()
}

// subscription is the service's reading of one topic.
type subscription struct {
	*Service
	topic    string
	compared bool

	// The bus brings a batch again at its ack deadline, while the first may still be running.
	turn chan struct{}
}

func (s *subscription) run(ctx context.Context) error {
	chatterIsDebug := map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug}
	logger := watermill.NewSlogLoggerWithLevelMapping(s.Log, chatterIsDebug)
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: limits.ShutdownTime}, logger)
	if err != nil {
		return err
	}
	s.awaitEndOfHold(ctx, s.topic) // a cutover holds the events back until its step 2
	batches, err := s.awaitBus(ctx)
	if batches == nil {
		return err
	}
	router.AddConsumerHandler(s.topic, s.topic, batches, func(msg *message.Message) error {
		err := s.receive(ctx, msg)
		if err != nil {
			wait.Pause(msg.Context(), limits.Poll, nil) // the nack brings the batch straight back
		}
		return err
	})
	return router.Run(ctx)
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
	batch, err := bus.Unbatch(msg)
	if err != nil {
		return err
	}
	if position := skipsTo(batch); position > 0 {
		if err := s.lookForHoles(ctx, s.DB, s.topic, position); err != nil {
			return fmt.Errorf("look for holes: %w", err)
		}
	}
	if err := s.handOver(ctx, msg.Context(), batch); err != nil {
		return fmt.Errorf("process a batch: %w", err)
	}
	return nil
}

// handOver keeps a batch while the service catches up, for as long as the bus waits for the ack.
func (s *subscription) handOver(ctx, untilDeadline context.Context, batch bus.Batch) error {
	for {
		err := s.Ledger.ReceiveBatch(s.guardBatch(ctx), s.forLedger(batch))
		switch {
		case untilDeadline.Err() != nil:
			return err
		case errors.Is(err, errAckedUnseen):
			if err := s.compareNow(ctx); err != nil {
				return err
			}
			batch.Acked = 0 // the bus itself has had the last word
		case errors.Is(err, errBehind):
			s.awaitCaughtUp(untilDeadline)
		default:
			return err
		}
	}
}

// forLedger makes the ledger's transaction also note how far it has read the topic.
func (s *subscription) forLedger(batch bus.Batch) ledger.Batch {
	messages := incoming(batch.Deliveries)
	return ledger.Batch{
		Type:     s.topic,
		Messages: messages,
		Before:   func(ctx context.Context, tx *sql.Tx) error { return checkBatch(ctx, tx, s.topic, batch, messages) },
		After:    func(ctx context.Context, tx *sql.Tx) error { return advance(ctx, tx, s.topic, batch.Deliveries) },
	}
}

func incoming(deliveries []bus.Delivery) []ledger.Incoming {
	messages := make([]ledger.Incoming, len(deliveries))
	for i, d := range deliveries {
		messages[i] = ledger.Incoming{
			UUID:      d.UUID,
			Metadata:  d.Metadata,
			Payload:   d.Payload,
			Size:      d.Size,
			Operation: operation.From(d.Metadata),
		}
	}
	return messages
}

// awaitBus waits for a bus that is down, which a router would not. It returns nothing if ctx ends first.
func (s *subscription) awaitBus(ctx context.Context) (subscribed, error) {
	for ctx.Err() == nil {
		batches, err := s.subscribe(ctx)
		if err == nil {
			return batches, nil
		}
		if errors.Is(err, bus.ErrRefused) {
			return nil, fmt.Errorf("subscribe: %w", err)
		}
		if ctx.Err() == nil {
			s.Log.Warn("cannot read the bus; trying again", "error", err)
		}
		wait.Pause(ctx, limits.Poll, nil)
	}
	return nil, nil
}

func (s *subscription) subscribe(ctx context.Context) (subscribed, error) {
	if !s.compared {
		if err := s.compareNow(ctx); err != nil {
			return nil, err
		}
		s.compared = true
	}
	return s.Bus.Subscribe(ctx, s.Name, s.topic)
}

// subscribed is a subscription that has begun, as a router wants it. It ends with its context.
type subscribed <-chan *message.Message

func (s subscribed) Subscribe(context.Context, string) (<-chan *message.Message, error) {
	return s, nil
}

func (subscribed) Close() error { return nil }
