package bus

import (
	"encoding/binary"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/limits"
)

// Batch is what one message from Subscribe holds.
type Batch struct {
	// Acked is a position that the group is known to have acked before. A
	// consumer that has no record of it has lost data.
	Acked      int64
	Deliveries []Delivery
}

// Delivery is one published message.
type Delivery struct {
	Position int64
	Size     int64  // of the whole payload
	Payload  []byte // at most limits.MessageBytes of it
	Metadata message.Metadata
	UUID     string // empty if the message was stored without one
}

// A frame is the acked position and then, for each delivery: position, size,
// length of the metadata, length of the payload, the metadata as stored, the
// payload. Numbers are big-endian, as PostgreSQL's int8send and int4send write them.
const (
	ackedBytes  = 8
	headerBytes = 8 + 8 + 4 + 4
)

var errFrame = errors.New("the message is not a batch from this bus")

// Unbatch opens a message from Subscribe.
func Unbatch(msg *message.Message) (Batch, error) {
	frame := msg.Payload
	if len(frame) < ackedBytes+headerBytes {
		return Batch{}, errFrame
	}
	batch := Batch{Acked: int64(binary.BigEndian.Uint64(frame))}
	frame = frame[ackedBytes:]

	for len(frame) > 0 {
		delivery, rest, err := cutDelivery(frame)
		if err != nil {
			return Batch{}, err
		}
		batch.Deliveries = append(batch.Deliveries, delivery)
		frame = rest
	}
	return batch, nil
}

// cutDelivery reads the delivery at the start of a frame.
func cutDelivery(frame []byte) (d Delivery, rest []byte, err error) {
	if len(frame) < headerBytes {
		return Delivery{}, nil, errFrame
	}
	payloadAt := headerBytes + int(binary.BigEndian.Uint32(frame[16:]))
	end := payloadAt + int(binary.BigEndian.Uint32(frame[20:]))
	if len(frame) < end {
		return Delivery{}, nil, errFrame
	}

	d = Delivery{
		Position: int64(binary.BigEndian.Uint64(frame)),
		Size:     int64(binary.BigEndian.Uint64(frame[8:])),
		Payload:  frame[payloadAt:end],
	}
	d.UUID, d.Metadata = decodeForBatch(frame[headerBytes:payloadAt])
	return d, frame[end:], nil
}

func appendDelivery(frame []byte, position int64, metadata, payload []byte) []byte {
	kept := payload[:min(len(payload), limits.MessageBytes)]

	frame = binary.BigEndian.AppendUint64(frame, uint64(position))
	frame = binary.BigEndian.AppendUint64(frame, uint64(len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(metadata)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(kept)))
	frame = append(frame, metadata...)
	return append(frame, kept...)
}
