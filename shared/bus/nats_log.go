package bus

import (
	"context"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// Head makes no stream: a topic may have had no message yet.
func (b *natsBus) Head(ctx context.Context, topic string) (int64, error) {
	stream, err := b.existingStream(ctx, topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return int64(stream.CachedInfo().State.LastSeq), nil
}

// Read asks for one message after another, since a work queue allows no second consumer.
func (b *natsBus) Read(ctx context.Context, topic string, after, until int64) (deliveries []Delivery, _ error) {
	stream, err := b.existingStream(ctx, topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for bytes := 0; after < until && len(deliveries) < limits.BatchMessages && bytes < limits.BatchBytes; {
		msg, err := firstFrom(ctx, stream, topic, uint64(after)+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		if err != nil {
			return nil, err
		}
		after = int64(msg.Sequence)
		if after > until {
			break
		}
		payload := payloadOf(msg.Header, msg.Data)
		d := Delivery{Position: after, Size: int64(len(payload)), Payload: payload[:min(len(payload), limits.MessageBytes)]}
		d.UUID, d.Metadata = decodeMetadata([]byte(msg.Header.Get(metadataHeader)))
		deliveries = append(deliveries, d)
		bytes += len(d.Payload)
	}
	return deliveries, nil
}

func (b *natsBus) ReadMessages(
	ctx context.Context, topic string, after, until int64,
) (map[int64]*message.Message, error) {
	deliveries, err := b.Read(ctx, topic, after, until)
	return byPosition(deliveries), err
}

func (b *natsBus) Join(ctx context.Context, group, topic string) error {
	_, _, err := b.consumer(ctx, group, topic)
	return err
}

func (b *natsBus) Leave(ctx context.Context, group, topic string) error {
	js, err := b.connect()
	if err != nil {
		return err
	}
	err = js.DeleteConsumer(ctx, streamName(topic), group)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
