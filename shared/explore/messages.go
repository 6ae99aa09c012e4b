package explore

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/strictjson"
)

// Event makes a message that is a CloudEvent, as plain handlers and contracts
// read it. Its id is derived from the arguments. It panics if data has no JSON form.
func Event(source, eventType string, schemaVersion int, data events.Data) *message.Message {
	e, err := events.New(source, eventType, schemaVersion, data)
	if err != nil {
		panic(err)
	}
	e.ID = derivedID(fmt.Sprintln(source, eventType, schemaVersion, e.Data))
	e.Time = e.Time.Truncate(time.Second)

	payload, err := e.Marshal()
	if err != nil {
		panic(err)
	}
	return message.NewMessage(e.ID, payload)
}

func derivedID(from string) string { return uuid.NewSHA1(uuid.NameSpaceOID, []byte(from)).String() }

var allDigits = regexp.MustCompile(`^\d+$`)

// idLike is the nth new id for an old one: a number for a number, and otherwise a UUID.
func idLike(old string, nth int) string {
	from := fmt.Sprint(nth, " ", old)
	if allDigits.MatchString(old) {
		return fmt.Sprint(900_000_000 + crc32.ChecksumIEEE([]byte(from))%100_000_000)
	}
	return derivedID(from)
}

// fresh is a delivery that no handler has touched.
func fresh(m *message.Message) *message.Message {
	copied := m.Copy()
	copied.Payload = append(message.Payload{}, m.Payload...)
	return copied
}

// underNewID is the same fact, as a sender that had forgotten it would send it again.
func (s Subject) underNewID(original *message.Message, renew func(old string) string) *message.Message {
	id := renew(original.UUID)
	m := fresh(original)
	m.UUID = id
	for key, value := range m.Metadata {
		if value == original.UUID && value != "" {
			m.Metadata[key] = id
		}
	}
	if members := cloudEvent(m.Payload); members != nil {
		members["id"] = jsontext.Value(`"` + renew(idOf(original)) + `"`)
		m.Payload, _ = json.Marshal(members, json.Deterministic(true)) // it was JSON a moment ago
	}
	if s.SetID != nil {
		s.SetID(m, id)
	}
	return m
}

// cloudEvent returns the members of a payload, or nil if it is no CloudEvent.
func cloudEvent(payload []byte) map[string]jsontext.Value {
	members, err := strictjson.Object[map[string]jsontext.Value](payload)
	if err != nil || members["specversion"] == nil || members["id"] == nil {
		return nil
	}
	return members
}

// dataOf is what a message says, without the envelope of a CloudEvent.
func dataOf(m *message.Message) string {
	if data := cloudEvent(m.Payload)["data"]; data != nil {
		return string(data)
	}
	return string(m.Payload)
}

// idOf is the id by which a receiver knows a repeat: that of a CloudEvent, or else the UUID.
func idOf(m *message.Message) string {
	id := m.UUID
	if written := cloudEvent(m.Payload)["id"]; written != nil {
		_ = json.Unmarshal(written, &id) // if it is no string, the UUID stays
	}
	return id
}
