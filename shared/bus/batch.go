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
const ackedBytes, headerBytes = 8, 8 + 8 + 4 + 4

var errFrame = errors.New("the message is not a batch from this bus")

// Unbatch opens a message from Subscribe.
func Unbatch(msg *message.Message) (Batch, error) {
	frame, order := msg.Payload, binary.BigEndian
	if len(frame) < ackedBytes+headerBytes {
		return Batch{}, errFrame
	}
	batch := Batch{Acked: int64(order.Uint64(frame))}
	for frame = frame[ackedBytes:]; len(frame) > 0; {
		if len(frame) < headerBytes {
			return Batch{}, errFrame
		}
		payloadAt := headerBytes + int(order.Uint32(frame[16:]))
		end := payloadAt + int(order.Uint32(frame[20:]))
		if len(frame) < end {
			return Batch{}, errFrame
		}
		d := Delivery{Position: int64(order.Uint64(frame)), Size: int64(order.Uint64(frame[8:])), Payload: frame[payloadAt:end]}
		d.UUID, d.Metadata = decodeMetadata(frame[headerBytes:payloadAt])
		batch.Deliveries, frame = append(batch.Deliveries, d), frame[end:]
	}
	return batch, nil
}

func appendDelivery(frame []byte, position int64, metadata, payload []byte) []byte {
	order := binary.BigEndian
	frame = order.AppendUint64(order.AppendUint64(frame, uint64(position)), uint64(len(payload)))
	payload = payload[:min(len(payload), limits.MessageBytes)]
	frame = order.AppendUint32(order.AppendUint32(frame, uint32(len(metadata))), uint32(len(payload)))
	return append(append(frame, metadata...), payload...)
}
