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

	consumer  jetstream.Consumer
	subject   string    // of the topic's messages in the stream
	checkedAt time.Time // when the consumer's settings were last found fit
	acked     int64
}

// join finds the group's consumer, and how far it has acked.
func (s *natsSubscription) join(ctx context.Context) error {
	stream, consumer, err := s.bus.consumerForReading(ctx, s.group, s.topic)
	if err != nil {
		return err
	}
	s.consumer = consumer
	s.subject = storedSubject(s.topic, stream.CachedInfo().Config)
	s.checkedAt = time.Now()
	s.acked, err = s.bus.lastAcked(ctx, s.topic, stream, consumer.CachedInfo())
	return err
}

// checkAgain looks at the consumer's settings, which may change at any time.
func (s *natsSubscription) checkAgain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	s.checkedAt = time.Time{}
	info, err := s.consumer.Info(ctx)
	if err != nil {
		return err
	}
	if err := checkConsumer(s.subject, info); err != nil {
		return err
	}
	s.checkedAt = time.Now()
	return nil
}

func (s *natsSubscription) settings() jetstream.ConsumerConfig { return s.consumer.CachedInfo().Config }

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

	payload := payloadOf(stored.Headers(), stored.Data())
	msg := storedMessage(stored.Subject(), int64(about.Sequence.Stream), metadataOf(stored), payload)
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
		frame = appendDelivery(frame, int64(about.Sequence.Stream), metadataOf(msg), payloadOf(msg.Headers(), msg.Data()))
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
	for {
		acked, late := s.offer(ctx, msg.Copy())
		switch {
		case acked:
			return true, answerAll(holds, jetstream.Msg.Ack)
		case s.mayNeverReturn(ctx):
			wait.Pause(ctx, resendInterval, nil)
		case late && s.settings().AckWait <= s.bus.config.AckDeadline && len(s.settings().BackOff) == 0:
			return false, nil // the server's deadline has passed too, and it delivers again by itself
		default:
			return false, answerAll(holds, jetstream.Msg.Nak)
		}
	}
}

// offer waits for a message's answer until the ack deadline.
func (s *natsSubscription) offer(ctx context.Context, msg *message.Message) (acked, late bool) {
	ctx, cancel := context.WithTimeout(ctx, s.bus.config.AckDeadline)
	defer cancel()
	acked = handOver(ctx, s.out, msg)
	return acked, errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// mayNeverReturn is true once max_deliver has been set. Messages that are in hand then stay there until they are acked.
func (s *natsSubscription) mayNeverReturn(ctx context.Context) bool {
	if s.settings().MaxDeliver <= 0 { // or else the server may have dropped them already, whatever is set now
		_ = s.checkAgain(ctx) // the next pull returns the error
	}
	return s.settings().MaxDeliver > 0 && ctx.Err() == nil
}

func answerAll(msgs []jetstream.Msg, answer func(jetstream.Msg) error) error {
	for _, msg := range msgs {
		if err := answer(msg); err != nil {
			return err
		}
	}
	return nil
}
