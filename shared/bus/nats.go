package bus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// metadataHeader holds all of a message's metadata. No message carries
// Nats-Msg-Id, so the broker's duplicate window cannot swallow a resend.
const metadataHeader = "Watermill-Metadata"

// natsBus keeps each topic in a stream of its own, and each group in a durable
// pull consumer that its replicas share.
type natsBus struct {
	js      jetstream.JetStream
	config  Config
	streams sync.Map // topics whose stream is known to exist
}

func openNATS(ctx context.Context, config Config) (Bus, error) {
	for address := range strings.SplitSeq(config.URL, ",") {
		if _, err := url.Parse(address); err != nil { // the error would quote the password
			return nil, errors.New("not a URL of the form nats://user:password@host:port")
		}
	}
	conn, err := nats.Connect(config.URL, nats.Timeout(limits.ConnectTime), nats.MaxReconnects(-1),
		nats.ReconnectWait(limits.Poll/4), nats.PingInterval(limits.ConnectTime))
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(limits.ConnectTime))
	if err == nil {
		_, err = js.AccountInfo(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &natsBus{js: js, config: config}, nil
}

// streamName spells a topic without the dots that a stream's name cannot hold.
func streamName(topic string) string {
	return strings.NewReplacer("_", "__", ".", "_").Replace(topic)
}

// stream creates a topic's stream if need be. One that exists keeps its settings.
func (b *natsBus) stream(ctx context.Context, topic string) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, streamName(topic))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: streamName(topic), Subjects: []string{topic}, Storage: jetstream.FileStorage, Replicas: b.config.Replicas,
		})
	}
	return stream, err
}

func (b *natsBus) consumer(ctx context.Context, group, topic string) (jetstream.Stream, jetstream.Consumer, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	consumer, err := stream.Consumer(ctx, group)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: group, AckPolicy: jetstream.AckExplicitPolicy, AckWait: b.config.AckDeadline,
			MaxAckPending: 64 * limits.BatchMessages,
		})
	}
	return stream, consumer, err
}

func (b *natsBus) Publish(topic string, msgs ...*message.Message) (err error) {
	defer func() {
		if err != nil {
			b.streams.Delete(topic)
			err = fmt.Errorf("publish to JetStream: %w", err)
		}
	}()
	if _, known := b.streams.Load(topic); !known {
		if _, err := b.stream(context.Background(), topic); err != nil {
			return err
		}
		b.streams.Store(topic, true)
	}
	acks := make([]jetstream.PubAckFuture, len(msgs))
	for i, msg := range msgs {
		out := &nats.Msg{Subject: topic, Data: msg.Payload}
		if metadata := encodeMetadata(msg); len(metadata) > 0 {
			out.Header = nats.Header{metadataHeader: {string(metadata)}}
		}
		if acks[i], err = b.js.PublishMsgAsync(out, jetstream.WithStallWait(limits.ConnectTime)); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		}
	}
	return nil
}

func (b *natsBus) Progress(ctx context.Context, group, topic string) (Progress, error) {
	stream, consumer, err := b.consumer(ctx, group, topic)
	if err != nil {
		return Progress{}, err
	}
	info := consumer.CachedInfo()
	p := Progress{
		Head: int64(stream.CachedInfo().State.LastSeq), Read: int64(info.Delivered.Stream), Acked: int64(info.AckFloor.Stream),
		Backlog: int64(info.NumPending) + int64(info.NumAckPending),
	}
	if p.Backlog > 0 {
		oldest, err := stream.GetMsg(ctx, uint64(p.Acked)+1, jetstream.WithGetMsgSubject(topic))
		if err != nil {
			return p, err
		}
		p.Age = time.Since(oldest.Time)
	}
	return p, nil
}

func (b *natsBus) Rewind(ctx context.Context, group, topic string) error {
	if err := b.js.DeleteConsumer(ctx, streamName(topic), group); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	_, _, err := b.consumer(ctx, group, topic)
	return err
}

func (b *natsBus) Ping(ctx context.Context) error {
	_, err := b.js.AccountInfo(ctx)
	return err
}

func (b *natsBus) Close() error {
	b.js.Conn().Close()
	return nil
}
