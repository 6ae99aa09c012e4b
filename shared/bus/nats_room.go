package bus

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// checkSize fails for a message that the server or the stream would not take. It is the
// message's fault only if that is beyond the project's own limits. Otherwise it waits for the setting.
func (b *natsBus) checkSize(conn *nats.Conn, stream jetstream.StreamConfig, o outgoing) error {
	size := int64(o.wire.Size() - len(o.wire.Subject))
	var setting string
	switch {
	case stream.MaxMsgSize > 0 && size > int64(stream.MaxMsgSize):
		setting = "its max_msg_size"
	case size > conn.MaxPayload():
		setting = "max_payload of the server or the account"
	default:
		return nil
	}

	const largest = limits.MessageBytes + limits.MetadataBytes
	if size > largest {
		return fmt.Errorf("%w: a message of %d bytes is too large for the stream %s, by %s",
			ErrRefused, size, stream.Name, setting)
	}
	if size > conn.MaxPayload() {
		b.followMaxPayload(conn)
	}
	return wrongStream(stream.Name,
		fmt.Sprintf("cannot take a message of %d bytes; raise %s to %d or more", size, setting, largest))
}

// followMaxPayload reconnects if the limit has been raised: a server tells that only to new connections.
func (b *natsBus) followMaxPayload(conn *nats.Conn) {
	fresh, err := nats.Connect(b.config.URL, nats.Timeout(limits.ConnectTime))
	if err != nil {
		return // the next publish asks again
	}
	defer fresh.Close()
	if fresh.Flush() == nil && fresh.MaxPayload() > conn.MaxPayload() { // an account's limit comes after the greeting
		_ = conn.ForceReconnect() // it fails only on a connection that is closed
	}
}

// recordBytes is more than JetStream stores beside a message's subject, headers and data.
const recordBytes = 64

// hasRoom is false if a stream's own limits may refuse one of some messages.
func hasRoom(stream *jetstream.StreamInfo, out []outgoing) bool {
	c := stream.Config
	if c.Discard == jetstream.DiscardOld {
		return true
	}
	count := int64(stream.State.Msgs) + int64(len(out))
	bytes := int64(stream.State.Bytes)
	for _, o := range out {
		bytes += int64(o.wire.Size()) + recordBytes
	}
	within := func(value, limit int64) bool { return limit <= 0 || value <= limit }
	return within(count, c.MaxMsgs) && within(count, c.MaxMsgsPerSubject) && within(bytes, c.MaxBytes)
}

// explainNotStored names the limits of a stream that is full. The server has one code for them all.
func explainNotStored(c jetstream.StreamConfig, err error) error {
	if hasCode(err, jetstream.JSErrCodeStreamMessageExceedsMaximum) {
		return blocked(c.Name, err, "raise its max_msg_size")
	}
	var set []string
	if c.MaxMsgs > 0 {
		set = append(set, fmt.Sprint("max_msgs from ", c.MaxMsgs))
	}
	if c.MaxBytes > 0 {
		set = append(set, fmt.Sprint("max_bytes from ", c.MaxBytes))
	}
	if c.DiscardNewPerSubject {
		set = append(set, fmt.Sprint("max_msgs_per_subject from ", c.MaxMsgsPerSubject))
	}
	if !hasCode(err, storeFailed) || len(set) == 0 {
		return explain(c.Name, err)
	}
	return blocked(c.Name, err, "which is full, raise "+strings.Join(set, " or ")+", or have its messages read or pruned")
}
