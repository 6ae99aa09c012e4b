package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// metadataHeader holds all of a message's metadata. No message carries
// Nats-Msg-Id, so the broker's duplicate window cannot swallow a resend.
const metadataHeader = "Watermill-Metadata"

// natsBus keeps each topic in a stream of its own, and each group in a durable
// pull consumer that its replicas share.
type natsBus struct {
	config    Config
	streams   sync.Map // a checkedStream for each topic
	obstacles obstacles
	logged    atomic.Value // the text of what CheckSettings found last

	mu     sync.Mutex
	js     jetstream.JetStream // nil before the first connection
	closed bool
}

// streamName spells a topic without the dots that a stream's name cannot hold.
func streamName(topic string) string {
	return strings.NewReplacer("_", "__", ".", "_").Replace(topic)
}

// existingStream returns jetstream.ErrStreamNotFound for a topic that has no stream yet.
func (b *natsBus) existingStream(ctx context.Context, topic string) (jetstream.Stream, error) {
	js, err := b.connect()
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, streamName(topic))
	return stream, explain(streamName(topic), err)
}

// stream creates a topic's stream if need be. One that exists keeps its settings.
func (b *natsBus) stream(ctx context.Context, topic string) (jetstream.Stream, error) {
	stream, err := b.existingStream(ctx, topic)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	js, err := b.connect()
	if err != nil {
		return nil, err
	}
	stream, err = b.createStream(ctx, js, topic)
	return stream, explain(streamName(topic), err)
}

// consumer creates a group's consumer if need be. What the stream has cached is no older than what the consumer has.
func (b *natsBus) consumer(ctx context.Context, group, topic string) (jetstream.Stream, jetstream.Consumer, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	consumer, err := stream.Consumer(ctx, group)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = b.createConsumer(ctx, stream, group)
	}
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		return nil, nil, wrongConsumer(streamName(topic), group, "pushes; it must have no deliver_subject: "+startAfresh)
	}
	if err != nil {
		return nil, nil, explain(streamName(topic), err)
	}
	_, err = stream.Info(ctx) // an erasure in between may have moved the consumer's acks
	return stream, consumer, err
}

// firstFrom is a topic's first message at a position or after it.
func firstFrom(
	ctx context.Context, stream jetstream.Stream, topic string, position uint64,
) (*jetstream.RawStreamMsg, error) {
	subject := storedSubject(topic, stream.CachedInfo().Config)
	return stream.GetMsg(ctx, position, jetstream.WithGetMsgSubject(subject))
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
		Pending: int64(info.NumAckPending),
	}
	p.Acked, err = b.lastAcked(ctx, topic, stream, info)
	if err != nil {
		return p, err
	}
	if p.Backlog == 0 {
		return p, nil
	}

	oldest, err := firstFrom(ctx, stream, topic, uint64(p.Acked)+1)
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
	stream, _, err := b.consumer(ctx, group, topic)
	if err != nil {
		return err
	}
	if stream.CachedInfo().Config.Retention == jetstream.InterestPolicy { // unread messages would go with the consumer
		_, err := stream.ResetConsumerToSequence(ctx, group, 1)
		return err
	}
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
