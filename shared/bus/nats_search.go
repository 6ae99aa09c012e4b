package bus

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// JetStream cannot search, so these read the whole stream.

func (b *natsBus) Find(ctx context.Context, topic string, users []string, visit func(int64, []byte)) error {
	wanted := map[string]bool{"": true}
	for _, user := range users {
		wanted[user] = true
	}
	return b.readAll(ctx, topic, func(position int64, payload []byte) {
		if wanted[plainSubject(payload)] {
			visit(position, payload)
		}
	})
}

func (b *natsBus) Copies(ctx context.Context, topic string, payload []byte) (positions []int64, _ error) {
	err := b.readAll(ctx, topic, func(position int64, stored []byte) {
		if bytes.Equal(stored, payload) {
			positions = append(positions, position)
		}
	})
	return positions, err
}

// readAll visits the messages that a topic has now, cut to limits.MessageBytes. It takes none from a group.
func (b *natsBus) readAll(ctx context.Context, topic string, visit func(int64, []byte)) error {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return err
	}
	visitStart := func(position uint64, payload []byte) {
		visit(int64(position), payload[:min(len(payload), limits.MessageBytes)])
	}
	// A short stream is not worth a consumer. A work queue allows no second one, and a limit may forbid it.
	info := stream.CachedInfo()
	isLimited := info.Config.Retention != jetstream.LimitsPolicy || info.Config.MaxConsumers > 0
	if isLimited || info.State.Msgs < limits.PageSize {
		return readOneByOne(ctx, stream, topic, visitStart)
	}
	return readWithConsumer(ctx, stream, topic, visitStart)
}

func readOneByOne(ctx context.Context, stream jetstream.Stream, topic string, visit func(uint64, []byte)) error {
	for next := uint64(1); next <= stream.CachedInfo().State.LastSeq; {
		msg, err := firstFrom(ctx, stream, topic, next)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		visit(msg.Sequence, payloadOf(msg.Header, msg.Data))
		next = msg.Sequence + 1
	}
	return nil
}

func readWithConsumer(ctx context.Context, stream jetstream.Stream, topic string, visit func(uint64, []byte)) error {
	head := stream.CachedInfo().State.LastSeq
	reader, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: limits.RequestTime,
	})
	if _, refused := errors.AsType[*jetstream.APIError](err); refused { // by a limit of the server or the account
		return readOneByOne(ctx, stream, topic, visit)
	}
	if err != nil {
		return err
	}
	defer func() { _ = stream.DeleteConsumer(ctx, reader.CachedInfo().Name) }() // or else it expires
	var pull jetstream.PullMessagesOpt = jetstream.PullMaxBytes(limits.BatchBytes)
	if allowed := reader.CachedInfo().Config.MaxRequestBatch; allowed > 0 {
		pull = jetstream.PullMaxMessages(min(allowed, limits.PageSize))
	}
	msgs, err := reader.Messages(pull)
	if err != nil {
		return err
	}
	defer msgs.Stop()

	var read uint64
	more := reader.CachedInfo().NumPending > 0
	for more && ctx.Err() == nil {
		msg, err := msgs.Next(jetstream.NextMaxWait(limits.ConnectTime))
		if err != nil {
			return unlessAllRead(ctx, reader, read, err)
		}
		read++
		about, err := msg.Metadata()
		if err != nil {
			return err
		}
		if about.Sequence.Consumer != read {
			return errors.New("a message was lost on its way from JetStream")
		}
		visit(about.Sequence.Stream, payloadOf(msg.Headers(), msg.Data()))
		more = about.NumPending > 0 && about.Sequence.Stream < head
	}
	return ctx.Err()
}

// unlessAllRead drops the error of a wait for a last message, which another service has erased meanwhile.
func unlessAllRead(ctx context.Context, reader jetstream.Consumer, read uint64, waitError error) error {
	info, err := reader.Info(ctx)
	if err == nil && info.NumPending == 0 && info.Delivered.Consumer == read {
		return nil
	}
	return waitError
}
