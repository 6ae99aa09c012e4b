package bus

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/position"
)

// Both buses store a message's metadata as one JSON object. Its UUID is in
// there too, under the key that Watermill's other Pub/Subs reserve for it.
const uuidKey = "_watermill_message_uuid"

func encodeMetadata(msg *message.Message) []byte {
	all := make(message.Metadata, len(msg.Metadata)+1)
	maps.Copy(all, msg.Metadata)
	delete(all, uuidKey)
	if msg.UUID != "" {
		all[uuidKey] = msg.UUID
	}
	if len(all) == 0 {
		return []byte{}
	}
	encoded, _ := json.Marshal(all) // a map of strings always encodes
	return encoded
}

// Most messages come from an outbox, and have a UUID, a stamp and nothing else.
const (
	beforeUUID  = `{"` + uuidKey + `":"`
	beforeStamp = `","` + position.StampKey + `":"`
)

// decodeForBatch spares a batch a map for each message. It leaves out an outbox's stamp, which no reader needs.
func decodeForBatch(encoded []byte) (uuid string, metadata message.Metadata) {
	rest, hasUUID := bytes.CutPrefix(encoded, []byte(beforeUUID))
	rest, ends := bytes.CutSuffix(rest, []byte(`"}`))
	only, stamp, _ := bytes.Cut(rest, []byte(beforeStamp))
	if hasUUID && ends && !bytes.ContainsAny(only, `"\`) && !bytes.ContainsAny(stamp, `"\`) {
		return string(only), nil
	}
	return decodeMetadata(encoded)
}

func decodeMetadata(encoded []byte) (uuid string, metadata message.Metadata) {
	if len(encoded) > 0 {
		_ = json.Unmarshal(encoded, &metadata) // unreadable metadata must not block a topic
	}
	uuid = metadata[uuidKey]
	delete(metadata, uuidKey)
	return uuid, metadata
}

// storedMessage is a message as it was published. One that was stored without
// a UUID is named by its place, so that every delivery has the same.
func storedMessage(topic string, position int64, encodedMetadata, payload []byte) *message.Message {
	uuid, metadata := decodeMetadata(encodedMetadata)
	msg := message.NewMessage(cmp.Or(uuid, fmt.Sprint(topic, "-", position)), payload)
	maps.Copy(msg.Metadata, metadata)
	return msg
}
