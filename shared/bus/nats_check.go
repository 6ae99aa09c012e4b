package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

func (b *natsBus) CheckSettings(ctx context.Context, group string, reads, publishes []string) error {
	found := b.obstacles.recent()
	for _, topic := range reads {
		_, _, err := b.consumerForReading(ctx, group, topic)
		found = append(found, err)
	}
	for _, topic := range publishes {
		found = append(found, b.checkTopic(ctx, topic))
	}

	i := slices.IndexFunc(found, func(err error) bool { return errors.Is(err, ErrSetting) })
	if i < 0 {
		b.logged.Store("")
		return nil
	}
	if text := found[i].Error(); b.logged.Swap(text) != text {
		b.config.Logger.Error("the bus cannot be used as it is set up", "error", found[i])
	}
	return found[i]
}

// checkTopic makes no stream: a topic may never get a message.
func (b *natsBus) checkTopic(ctx context.Context, topic string) error {
	stream, err := b.existingStream(ctx, topic)
	if err != nil {
		return err
	}
	return checkForPublishing(topic, stream.CachedInfo())
}

// consumerForReading is consumer, if the settings let it deliver every message.
func (b *natsBus) consumerForReading(
	ctx context.Context, group, topic string,
) (jetstream.Stream, jetstream.Consumer, error) {
	stream, consumer, err := b.consumer(ctx, group, topic)
	if err != nil {
		return nil, nil, err
	}
	config := stream.CachedInfo().Config
	if err := checkForReading(topic, config); err != nil {
		return nil, nil, err
	}
	return stream, consumer, checkConsumer(storedSubject(topic, config), consumer.CachedInfo())
}

// obstacles are the limits that show only when they are met, such as a full store. Each has a
// topic, or none if it is the connection's. One that is not met again is forgotten after
// obstacleLife: another replica may have sent the messages since.
type obstacles struct {
	mu      sync.Mutex
	byTopic map[string]obstacle
}

type obstacle struct {
	err error
	at  time.Time
}

const obstacleLife = limits.ConnectTime + 2*limits.Poll

func (o *obstacles) note(topic string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTopic == nil {
		o.byTopic = map[string]obstacle{}
	}
	o.byTopic[topic] = obstacle{err: err, at: time.Now()}
}

func (o *obstacles) clear(topic string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byTopic, topic)
}

func (o *obstacles) has(topic string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return time.Since(o.byTopic[topic].at) < obstacleLife
}

func (o *obstacles) recent() (errs []error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(o.byTopic)) {
		if met := o.byTopic[topic]; time.Since(met.at) < obstacleLife {
			errs = append(errs, met.err)
		}
	}
	return errs
}
