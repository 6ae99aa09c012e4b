// Package events defines what travels on the bus: the CloudEvents envelope and
// each version of each message. Messages are copied and kept, so none has a field
// for an email address or a name. The referral code is free text, though, and
// holds whatever the user typed.
package events

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// NoVersion is the SchemaVersion of an envelope that states none.
const NoVersion = -1

// Envelope is a CloudEvent 1.0 with the extension schemaversion.
type Envelope struct {
	SpecVersion     string         `json:"specversion"`
	ID              string         `json:"id"`
	Source          string         `json:"source"`
	Type            string         `json:"type"`
	Subject         string         `json:"subject,omitzero"`
	Time            time.Time      `json:"time,omitzero"`
	DataContentType string         `json:"datacontenttype,omitzero"`
	SchemaVersion   int            `json:"schemaversion"`
	TraceParent     string         `json:"traceparent,omitzero"`
	TraceState      string         `json:"tracestate,omitzero"`
	RequestID       string         `json:"requestid,omitzero"` // of the idempotent request that has sent it
	Data            jsontext.Value `json:"data"`
}

// New wraps data in an envelope with a fresh id.
func New(source, eventType string, schemaVersion int, data Data) (Envelope, error) {
	encoded, err := json.Marshal(data)
	if err != nil {
		return Envelope{}, fmt.Errorf("encode %s: %w", eventType, err)
	}
	return Envelope{
		SpecVersion: "1.0", ID: NewID(), Source: source, Type: eventType,
		Subject: data.Subject(), Time: time.Now().UTC().Truncate(time.Microsecond),
		DataContentType: "application/json", SchemaVersion: schemaVersion, Data: encoded,
	}, nil
}

// Marshal writes the envelope as structured JSON.
func (e Envelope) Marshal() ([]byte, error) { return json.Marshal(e) }

// NewID returns a time-ordered UUID, which lands at the end of an index.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }
