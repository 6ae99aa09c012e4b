package asyncapi

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/ledger"
)

// Builder fills a document.
type Builder struct {
	Document
	own fs.FS
}

// New begins a service's document. own has its JSON Schemas, as [Schema] finds them.
func New(name, description string, own fs.FS) *Builder {
	return &Builder{own: own, Document: Document{
		AsyncAPI:           "3.0.0",
		Info:               Info{Title: name, Version: "1", Description: description},
		DefaultContentType: "application/cloudevents+json",
		Channels:           map[string]Channel{},
		Operations:         map[string]Operation{},
		Components:         Components{Messages: map[string]Message{}, Schemas: map[string]jsontext.Value{}},
	}}
}

// Receive adds a contract.
func (b *Builder) Receive(contract ledger.Terms, runs bool) error {
	operation := Operation{
		Action:  "receive",
		Channel: channelOf(contract.Type),
		Title:   contract.Name,
		Summary: "Accepts the sources " + strings.Join(contract.Sources, ", ") + ".",
		Off:     !runs,
		Leaves:  contract.Leaves,
	}
	if !runs {
		operation.Summary += " It runs only if --consumers names it."
	}
	for _, version := range contract.Versions {
		message, err := b.addMessage(contract.Type, version)
		if err != nil {
			return err
		}
		operation.Messages = append(operation.Messages, message)
	}
	b.Operations["receive."+strings.Replace(contract.Name, "@", ".", 1)] = operation
	return nil
}

// Send adds a version that the service publishes.
func (b *Builder) Send(messageType string, version int) error {
	message, err := b.addMessage(messageType, version)
	if err != nil {
		return err
	}
	name := "send." + asKey(messageType)
	b.Operations[name] = Operation{
		Action:   "send",
		Channel:  channelOf(messageType),
		Messages: append(b.Operations[name].Messages, message),
	}
	return nil
}

// envelope is the JSON Schema of a CloudEvent, given its type, its version and the name of its data's schema.
const envelope = `{
	"type": "object",
	"required": ["specversion", "id", "source", "type", "schemaversion", "data"],
	"properties": {
		"specversion": {"type": "string", "const": "1.0"},
		"id": {"type": "string"},
		"source": {"type": "string"},
		"type": {"type": "string", "const": %s},
		"schemaversion": {"type": "integer", "const": %d},
		"subject": {"type": "string"},
		"time": {"type": "string", "format": "date-time"},
		"data": {"$ref": "#/components/schemas/%s"}
	}
}`

// addMessage returns the message's place in its channel.
func (b *Builder) addMessage(messageType string, version int) (Reference, error) {
	topic := asKey(messageType)
	name := fmt.Sprintf("%s.v%d", topic, version)
	schema, err := Schema(b.own, messageType, version)
	if err != nil {
		return Reference{}, err
	}
	if schema == nil {
		schema = []byte(`{"type": "object", "description": "The service has no JSON Schema for this data."}`)
	}
	b.Components.Schemas[name], err = embedded(schema, name)
	if err != nil {
		return Reference{}, err
	}
	quoted, err := jsontext.AppendQuote(nil, messageType)
	if err != nil {
		return Reference{}, err
	}
	b.Components.Messages[name] = Message{
		Name:    messageType,
		Title:   fmt.Sprintf("%s, version %d", messageType, version),
		Version: version,
		Payload: fmt.Appendf(nil, envelope, quoted, version, name),
	}

	if _, known := b.Channels[topic]; !known {
		b.Channels[topic] = Channel{Address: messageType, Messages: map[string]Reference{}}
	}
	b.Channels[topic].Messages[name] = Reference{To: "#/components/messages/" + name}
	return Reference{To: channelOf(messageType).To + "/messages/" + name}, nil
}

func channelOf(messageType string) Reference {
	return Reference{To: "#/channels/" + asKey(messageType)}
}

var notInKey = regexp.MustCompile(`[^\w.-]`)

// asKey leaves only the characters that AsyncAPI allows in a component's name.
func asKey(name string) string {
	return notInKey.ReplaceAllStringFunc(name, func(character string) string { return fmt.Sprintf("_%x", character) })
}
