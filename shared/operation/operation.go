// Package operation says who caused something, when and why.
package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/google/uuid"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// MetadataKey is where a message carries the operation that caused it to be sent.
const MetadataKey = "operation"

// Request is an operator's part of an operation, as flags and as JSON.
type Request struct {
	Reason string `json:"reason" required:"" placeholder:"TEXT" help:"Why. It is stored beside the evidence."`
	By     string `json:"by" default:"${user}" placeholder:"NAME" help:"Who asks (default: your user name)."`
}

// Operation is one act of an operator.
type Operation struct {
	ID     string    `json:"id"`
	Kind   string    `json:"kind"`
	Detail string    `json:"detail"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Recorder adds an operation to a service's list of what operators have done, once.
type Recorder = func(context.Context, postgres.Querier, Operation) error

// Begin checks a request and makes it an operation.
func (r Request) Begin(kind, detail string) (Operation, error) {
	o := Operation{
		ID: events.NewID(), Kind: kind, Detail: text.Short(detail, limits.TextBytes/8),
		By: strings.TrimSpace(r.By), Reason: strings.Join(strings.Fields(r.Reason), " "), At: time.Now().UTC(),
	}
	if err := o.check(); err != nil {
		return o, problem.Invalid(err.Error())
	}
	return o, nil
}

func (o Operation) check() error {
	if o.Reason == "" || o.By == "" {
		return errors.New("say why and who: reason and by must not be empty")
	}
	id, err := uuid.Parse(o.ID)
	year := o.At.UTC().Year()
	if err != nil || id.String() != o.ID || year < 2 || year > 9998 {
		return errors.New("an operation needs a UUID and a time")
	}
	return cmp.Or(
		text.Check("reason", o.Reason, limits.TextBytes), text.Check("by", o.By, limits.TextBytes),
		text.Check("kind", o.Kind, limits.TextBytes), text.Check("detail", o.Detail, limits.TextBytes))
}

// Metadata is the value that goes under MetadataKey.
func (o Operation) Metadata() (string, error) {
	encoded, err := json.Marshal(o)
	return string(encoded), err
}

// From returns the operation that a message carries, or nil if there is no sound one.
func From(metadata message.Metadata) *Operation {
	var o Operation
	if value := metadata[MetadataKey]; value == "" || json.Unmarshal([]byte(value), &o) != nil || o.check() != nil {
		return nil
	}
	o.At = o.At.UTC()
	return &o
}
