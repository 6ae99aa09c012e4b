package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// fetchBytes is about limits.BatchMessages ordinary messages. A pull is bounded
// by count or by bytes, and only bytes bound the memory. So a pull of small
// messages is handed over as several batches.
const fetchBytes = 400 << 10

func (b *natsBus) Subscribe(ctx context.Context, group, topic string) (<-chan *message.Message, error) {
	return b.subscribe(ctx, group, topic, (*natsSubscription).deliverBatch, func() {})
}

func (b *natsBus) readMessages(ctx context.Context, group, topic string, done func()) (<-chan *message.Message, error) {
	return b.subscribe(ctx, group, topic, (*natsSubscription).deliverOne, done)
}

func (b *natsBus) subscribe(
	ctx context.Context, group, topic string, deliver func(*natsSubscription, context.Context) error, done func(),
) (<-chan *message.Message, error) {
	s := &natsSubscription{bus: b, group: group, topic: topic, out: make(chan *message.Message)}
	if err := s.join(ctx); err != nil {
		return nil, err
	}

	go func() {
		defer done()
		defer close(s.out)
		for ctx.Err() == nil {
			err := deliver(s, ctx)
			for err != nil && ctx.Err() == nil { // a rewind, a new leader or an outage
				b.config.Logger.Warn("cannot read the bus; trying again", "error", err)
				wait.Pause(ctx, limits.Poll, nil)
				err = s.join(ctx) // it may be another stream now
			}
		}
	}()
	return s.out, nil
}

type natsSubscription struct {
	bus   *natsBus
	group string
	topic string
	out   chan *message.Message

	consumer jetstream.Consumer
	acked    int64
}

// join finds the group's consumer, and how far it has acked.
func (s *natsSubscription) join(ctx context.Context) error {
	stream, consumer, err := s.bus.consumer(ctx, s.group, s.topic)
	if err != nil {
		return err
	}
	s.consumer = consumer
	s.acked, err = s.bus.lastAcked(ctx, s.topic, stream, consumer.CachedInfo())
	return err
}

func (s *natsSubscription) deliverOne(ctx context.Context) error {
	msgs, err := s.fetchOne(ctx)
	if len(msgs) == 0 {
		return err
	}
	stored := msgs[0]
	about, err := stored.Metadata()
	if err != nil {
		return err
	}

	msg := storedMessage(stored.Subject(), int64(about.Sequence.Stream), metadataOf(stored), stored.Data())
	acked, err := s.deliver(ctx, msg, msgs)
	if !acked {
		wait.Pause(ctx, resendInterval, nil)
	}
	return err
}

func metadataOf(msg jetstream.Msg) []byte { return []byte(msg.Headers().Get(metadataHeader)) }

// deliverBatch hands over one pull. After a batch that is not acked, it nacks the rest.
func (s *natsSubscription) deliverBatch(ctx context.Context) error {
	msgs, err := s.fetch(ctx)
	if len(msgs) == 0 { // or else what came before the error is still delivered
		return err
	}

	for len(msgs) > 0 {
		batch := msgs[:min(len(msgs), limits.BatchMessages)]
		msgs = msgs[len(batch):]

		acked, err := s.deliverFrame(ctx, batch)
		if err != nil {
			return err
		}
		if !acked {
			return answerAll(msgs, jetstream.Msg.Nak)
		}
	}
	return nil
}

func (s *natsSubscription) deliverFrame(ctx context.Context, msgs []jetstream.Msg) (acked bool, err error) {
	frame := binary.BigEndian.AppendUint64(nil, uint64(s.acked))
	var last uint64
	for _, msg := range msgs {
		about, err := msg.Metadata()
		if err != nil {
			return false, err
		}
		last = max(last, about.Sequence.Stream)
		frame = appendDelivery(frame, int64(about.Sequence.Stream), metadataOf(msg), msg.Data())
	}

	acked, err = s.deliver(ctx, message.NewMessage(strconv.FormatUint(last, 10), frame), msgs)
	if acked {
		s.acked = int64(last) // not the highest so far: the stream may have lost its end since
	}
	return acked, err
}

// deliver hands over a message, and passes its ack or nack on to those that it holds.
func (s *natsSubscription) deliver(
	ctx context.Context, msg *message.Message, holds []jetstream.Msg,
) (acked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.bus.config.AckDeadline)
	defer cancel()

	if handOver(ctx, s.out, msg) {
		return true, answerAll(holds, jetstream.Msg.Ack)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return false, nil // the server has the same deadline, and delivers again by itself
	}
	return false, answerAll(holds, jetstream.Msg.Nak)
}

func answerAll(msgs []jetstream.Msg, answer func(jetstream.Msg) error) error {
	for _, msg := range msgs {
		if err := answer(msg); err != nil {
			return err
		}
	}
	return nil
}

// fetchOne waits a while for one message.
func (s *natsSubscription) fetchOne(ctx context.Context) ([]jetstream.Msg, error) {
	waiting, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	msgs, err := collect(s.consumer.Fetch(1, jetstream.FetchContext(waiting)))
	if len(msgs) > 0 || waiting.Err() != nil {
		return msgs, nil
	}
	return nil, err
}

// fetch waits for one message, and adds those that are waiting behind it.
func (s *natsSubscription) fetch(ctx context.Context) ([]jetstream.Msg, error) {
	msgs, err := s.fetchOne(ctx)
	if len(msgs) == 0 {
		return nil, err
	}
	about, err := msgs[0].Metadata()
	if err != nil {
		return msgs, err
	}
	if about.NumPending == 0 && about.NumDelivered == 1 {
		return msgs, nil
	}

	rest, err := collect(s.consumer.FetchBytes(fetchBytes, jetstream.FetchMaxWait(10*time.Millisecond)))
	return append(msgs, rest...), err
}

func collect(batch jetstream.MessageBatch, err error) (msgs []jetstream.Msg, _ error) {
	if err != nil {
		return nil, err
	}
	for msg := range batch.Messages() {
		msgs = append(msgs, msg)
	}
	return msgs, batch.Error()
}
