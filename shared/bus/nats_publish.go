package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/shared/limits"
)

// Publish tells the position of each message that is stored, also if it returns an error for others.
func (b *natsBus) Publish(topic string, msgs ...*message.Message) error {
	err := b.publish(topic, msgs)
	if err == nil {
		b.obstacles.clear(topic)
		return nil
	}
	b.streams.Delete(topic)
	if errors.Is(err, ErrSetting) {
		b.obstacles.note(topic, err)
	}
	return fmt.Errorf("publish to JetStream: %w", err)
}

func (b *natsBus) publish(topic string, msgs []*message.Message) error {
	js, err := b.connect()
	if err != nil {
		return err
	}
	stream, err := b.streamForPublishing(topic)
	if err != nil {
		return err
	}

	out := make([]outgoing, len(msgs))
	for i, msg := range msgs {
		out[i] = toNATS(topic, msg)
		if err := b.checkSize(js.Conn(), stream.Config, out[i]); err != nil { // before any of them is sent
			return err
		}
	}

	// Of messages that travel together, a later one may find the room that an earlier one did not.
	together := max(len(out), 1)
	if !hasRoom(stream, out) || b.obstacles.has(topic) {
		together = 1
	}
	for some := range slices.Chunk(out, together) {
		if err := publishTogether(js, some); err != nil {
			return explainNotStored(stream.Config, err)
		}
	}
	return nil
}

// checkedStream is a stream as it was when it was last found fit for publishing.
type checkedStream struct {
	info *jetstream.StreamInfo
	at   time.Time
}

// streamForPublishing looks at a stream once a limits.Poll, since its settings
// may change. It looks each time at one that may be full, or have no reader.
func (b *natsBus) streamForPublishing(topic string) (*jetstream.StreamInfo, error) {
	known, _ := b.streams.Load(topic)
	if checked, ok := known.(checkedStream); ok && time.Since(checked.at) < limits.Poll {
		return checked.info, nil
	}
	stream, err := b.stream(context.Background(), topic)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if err := checkForPublishing(topic, info); err != nil {
		return nil, err
	}
	if info.Config.Discard == jetstream.DiscardOld && info.Config.Retention != jetstream.InterestPolicy {
		b.streams.Store(topic, checkedStream{info: info, at: time.Now()})
	}
	return info, nil
}

// outgoing is a message beside its form in NATS.
type outgoing struct {
	msg  *message.Message
	wire *nats.Msg
}

func toNATS(topic string, msg *message.Message) outgoing {
	wire := &nats.Msg{Subject: topic, Data: msg.Payload}
	if metadata := encodeMetadata(msg); len(metadata) > 0 {
		wire.Header = nats.Header{metadataHeader: {string(metadata)}}
	}
	return outgoing{msg: msg, wire: wire}
}

func publishTogether(js jetstream.JetStream, out []outgoing) error {
	var acks []jetstream.PubAckFuture
	var notSent error
	for _, o := range out {
		ack, err := js.PublishMsgAsync(o.wire, jetstream.WithStallWait(limits.ConnectTime))
		if err != nil {
			notSent = err
			break
		}
		acks = append(acks, ack)
	}

	var notStored error
	for i, ack := range acks {
		select {
		case stored := <-ack.Ok():
			position.Tell(out[i].msg, int64(stored.Sequence))
		case err := <-ack.Err():
			notStored = cmp.Or(notStored, err)
		}
	}
	return cmp.Or(notStored, notSent)
}
