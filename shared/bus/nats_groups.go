package bus

import (
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

func (b *natsBus) Acked(ctx context.Context, topic string) (map[string]int64, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return nil, err
	}
	groups, err := groupsOf(ctx, stream)
	if err != nil {
		return nil, err
	}
	if _, err := stream.Info(ctx); err != nil { // an erasure in between may have moved their acks
		return nil, err
	}

	acked := map[string]int64{}
	for _, group := range groups {
		acked[group.Name], err = b.lastAcked(ctx, topic, stream, group)
		if err != nil {
			return nil, err
		}
	}
	return acked, nil
}

// Groups passes over each stream that does not bear the name of a topic: it is not the bus's.
func (b *natsBus) Groups(ctx context.Context) (names []string, _ error) {
	js, err := b.connect()
	if err != nil {
		return nil, err
	}
	var topics []string
	streams := js.ListStreams(ctx)
	for s := range streams.Info() {
		for _, subject := range s.Config.Subjects {
			if streamName(subject) == s.Config.Name {
				topics = append(topics, subject)
			}
		}
	}
	for _, topic := range topics {
		acked, err := b.Acked(ctx, topic)
		if err != nil {
			return nil, err
		}
		names = slices.AppendSeq(names, maps.Keys(acked))
	}
	slices.Sort(names)
	return slices.Compact(names), streams.Err()
}

// groupsOf has only durable consumers: others are somebody's passing look at the stream.
func groupsOf(ctx context.Context, stream jetstream.Stream) (groups []*jetstream.ConsumerInfo, _ error) {
	consumers := stream.ListConsumers(ctx)
	for c := range consumers.Info() {
		if c.Config.Durable != "" {
			groups = append(groups, c)
		}
	}
	return groups, consumers.Err()
}

// lastAcked is a group's ack floor, without the removed messages that the server
// has moved it past. The group never got those, and their acks would look like a gap.
func (b *natsBus) lastAcked(
	ctx context.Context, topic string, stream jetstream.Stream, group *jetstream.ConsumerInfo,
) (int64, error) {
	floor := group.AckFloor
	if floor.Consumer == 0 {
		return 0, nil
	}
	acked := int64(floor.Stream)
	state := stream.CachedInfo().State
	if state.NumDeleted == 0 && floor.Stream >= state.FirstSeq {
		return acked, nil
	}

	onPurpose, err := b.removed(ctx, topic, state)
	if err != nil {
		return acked, err
	}
	for slices.Contains(onPurpose.Erased, acked) {
		acked--
	}
	return acked, nil
}
