package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/shared/limits"
)

// metadataHeader holds all of a message's metadata. No message carries
// Nats-Msg-Id, so the broker's duplicate window cannot swallow a resend.
const metadataHeader = "Watermill-Metadata"

// natsBus keeps each topic in a stream of its own, and each group in a durable
// pull consumer that its replicas share.
type natsBus struct {
	config  Config
	streams sync.Map // topics whose stream is known to exist

	mu     sync.Mutex
	js     jetstream.JetStream // nil before the first connection
	closed bool
}

// streamName spells a topic without the dots that a stream's name cannot hold.
func streamName(topic string) string {
	return strings.NewReplacer("_", "__", ".", "_").Replace(topic)
}

// stream creates a topic's stream if need be. One that exists keeps its settings.
func (b *natsBus) stream(ctx context.Context, topic string) (jetstream.Stream, error) {
	js, err := b.connect()
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, streamName(topic))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name:     streamName(topic),
			Subjects: []string{topic},
			Storage:  jetstream.FileStorage,
			Replicas: b.config.Replicas,
		})
	}
	return stream, refusedByNATS(err)
}

// consumer creates a group's consumer if need be. What the stream has cached is no older than what the consumer has.
func (b *natsBus) consumer(ctx context.Context, group, topic string) (jetstream.Stream, jetstream.Consumer, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	consumer, err := stream.Consumer(ctx, group)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable:       group,
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       b.config.AckDeadline,
			MaxAckPending: 64 * limits.BatchMessages,
		})
	}
	if err != nil {
		return nil, nil, err
	}
	_, err = stream.Info(ctx) // an erasure in between may have moved the consumer's acks
	return stream, consumer, err
}

func (b *natsBus) Publish(topic string, msgs ...*message.Message) error {
	if err := b.publish(topic, msgs); err != nil {
		b.streams.Delete(topic)
		return fmt.Errorf("publish to JetStream: %w", err)
	}
	return nil
}

func (b *natsBus) publish(topic string, msgs []*message.Message) error {
	js, err := b.connect()
	if err != nil {
		return err
	}
	if _, known := b.streams.Load(topic); !known {
		if _, err := b.stream(context.Background(), topic); err != nil {
			return err
		}
		b.streams.Store(topic, true)
	}

	maxPayload := js.Conn().MaxPayload()
	out := make([]*nats.Msg, len(msgs))
	for i, msg := range msgs {
		out[i] = toNATS(topic, msg)
		if int64(out[i].Size()-len(topic)) > maxPayload { // before any of them is sent
			return refusedByNATS(nats.ErrMaxPayload)
		}
	}
	positions, err := publishAll(js, out)
	if err != nil {
		return refusedByNATS(err)
	}
	for i, msg := range msgs {
		position.Tell(msg, positions[i])
	}
	return nil
}

func toNATS(topic string, msg *message.Message) *nats.Msg {
	out := &nats.Msg{Subject: topic, Data: msg.Payload}
	if metadata := encodeMetadata(msg); len(metadata) > 0 {
		out.Header = nats.Header{metadataHeader: {string(metadata)}}
	}
	return out
}

func publishAll(js jetstream.JetStream, msgs []*nats.Msg) (positions []int64, _ error) {
	acks := make([]jetstream.PubAckFuture, len(msgs))
	for i, msg := range msgs {
		ack, err := js.PublishMsgAsync(msg, jetstream.WithStallWait(limits.ConnectTime))
		if err != nil {
			return nil, err
		}
		acks[i] = ack
	}

	for _, ack := range acks {
		select {
		case stored := <-ack.Ok():
			positions = append(positions, int64(stored.Sequence))
		case err := <-ack.Err():
			return nil, err
		}
	}
	return positions, nil
}

func (b *natsBus) Progress(ctx context.Context, group, topic string) (Progress, error) {
	stream, consumer, err := b.consumer(ctx, group, topic)
	if err != nil {
		return Progress{}, err
	}
	info := consumer.CachedInfo()
	p := Progress{
		Head:    int64(stream.CachedInfo().State.LastSeq),
		Read:    int64(info.Delivered.Stream),
		Backlog: int64(info.NumPending) + int64(info.NumAckPending),
	}
	p.Acked, err = b.lastAcked(ctx, topic, stream, info)
	if err != nil {
		return p, err
	}
	if p.Backlog == 0 {
		return p, nil
	}

	oldest, err := stream.GetMsg(ctx, uint64(p.Acked)+1, jetstream.WithGetMsgSubject(topic))
	if errors.Is(err, jetstream.ErrMsgNotFound) { // the last of them may just have been deleted
		return p, nil
	}
	if err != nil {
		return p, err
	}
	p.Age = time.Since(oldest.Time)
	return p, nil
}

func (b *natsBus) Rewind(ctx context.Context, group, topic string) error {
	if err := b.Leave(ctx, group, topic); err != nil {
		return err
	}
	return b.Join(ctx, group, topic)
}

func (b *natsBus) Ping(ctx context.Context) error {
	js, err := b.connect()
	if err != nil {
		return err
	}
	_, err = js.AccountInfo(ctx)
	return err
}

func (b *natsBus) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.closed = true
	if b.js != nil {
		b.js.Conn().Close()
	}
	return nil
}
