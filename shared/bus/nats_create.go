package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// What the bus creates asks for less until it is within the limits, not all of which a client can look up.

func (b *natsBus) createStream(ctx context.Context, js jetstream.JetStream, topic string) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name:     streamName(topic),
		Subjects: []string{topic},
		Storage:  jetstream.FileStorage,
		Replicas: b.config.Replicas,
	}
	stream, err := js.CreateStream(ctx, config)
	if !hasCode(err, maxBytesRequired) {
		return stream, err
	}
	config.Discard = jetstream.DiscardNew // once it is full, messages wait with their sender
	return createWithSize(ctx, js, b.config.Replicas, func(size int64) (jetstream.Stream, error) {
		config.MaxBytes = size
		return js.CreateStream(ctx, config)
	})
}

func (b *natsBus) createBucket(ctx context.Context, js jetstream.JetStream, name string) (jetstream.KeyValue, error) {
	config := jetstream.KeyValueConfig{Bucket: name, Replicas: b.config.Replicas}
	bucket, err := js.CreateKeyValue(ctx, config)
	if !hasCode(err, maxBytesRequired) {
		return bucket, err
	}
	return createWithSize(ctx, js, b.config.Replicas, func(size int64) (jetstream.KeyValue, error) {
		config.MaxBytes = size
		return js.CreateKeyValue(ctx, config)
	})
}

// Where an account requires a size, a stream reserves a share of its storage, and leaves the rest to other topics.
const (
	storageShares = 16
	largestShare  = 1 << 30
	smallestShare = 1 << 10
)

func createWithSize[T any](
	ctx context.Context, js jetstream.JetStream, replicas int, create func(size int64) (T, error),
) (created T, _ error) {
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return created, err
	}
	allowed := account.Limits
	if tier, ok := account.Tiers[fmt.Sprint("R", max(replicas, 1))]; ok {
		allowed = tier.Limits
	}
	size := int64(largestShare)
	if allowed.MaxStore > 0 {
		size = min(size, max(allowed.MaxStore/storageShares, smallestShare))
	}
	if allowed.StoreMaxStreamBytes > 0 {
		size = min(size, allowed.StoreMaxStreamBytes)
	}

	for {
		created, err = create(size)
		isTooLarge := hasCode(err, noStorage) || hasCode(err, noPeers)
		size /= storageShares
		if !isTooLarge || size < smallestShare {
			return created, err
		}
	}
}

func (b *natsBus) createConsumer(
	ctx context.Context, stream jetstream.Stream, group string,
) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Durable:       group,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       b.config.AckDeadline,
		MaxAckPending: 64 * limits.BatchMessages,
	}
	for {
		consumer, err := stream.CreateConsumer(ctx, config)
		if !hasCode(err, tooManyAcksPending) || config.MaxAckPending == 1 {
			return consumer, err
		}
		config.MaxAckPending /= 2
	}
}
