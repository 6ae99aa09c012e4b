// Package asyncapi writes the AsyncAPI 3 document of a service: which messages it reads and publishes.
package asyncapi

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Document has the parts of AsyncAPI that a service fills in.
type Document struct {
	AsyncAPI           string               `json:"asyncapi"`
	Info               Info                 `json:"info"`
	DefaultContentType string               `json:"defaultContentType"`
	Channels           map[string]Channel   `json:"channels"`
	Operations         map[string]Operation `json:"operations"`
	Components         Components           `json:"components"`
}

// Info names the service.
type Info struct {
	Title       string `json:"title"`
	Version     string `json:"version"`
	Description string `json:"description,omitzero"`
}

// Channel is a topic.
type Channel struct {
	Address  string               `json:"address"`
	Messages map[string]Reference `json:"messages"`
}

// Operation is a contract, or the publishing of one type.
type Operation struct {
	Action   string      `json:"action"` // send or receive
	Channel  Reference   `json:"channel"`
	Title    string      `json:"title,omitzero"` // the contract's name
	Summary  string      `json:"summary,omitzero"`
	Messages []Reference `json:"messages"`

	Off    bool           `json:"x-off,omitzero"`     // the contract is declared, and does not run
	Leaves map[int]string `json:"x-leaves,omitempty"` // the versions that it leaves to other contracts
}

// Reference points to another part of the document.
type Reference struct {
	To string `json:"$ref"`
}

// Components has each version of each message, and the JSON Schema of its data.
type Components struct {
	Messages map[string]Message        `json:"messages"`
	Schemas  map[string]jsontext.Value `json:"schemas"`
}

// Message is one version of one type.
type Message struct {
	Name    string         `json:"name"` // the type
	Title   string         `json:"title"`
	Version int            `json:"x-schemaversion"`
	Payload jsontext.Value `json:"payload"`
}

// YAML writes the document, the same way each time.
func (d *Document) YAML() ([]byte, error) {
	encoded, err := json.Marshal(d, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	var root yaml.Node // JSON is YAML, and a node keeps the order of its keys
	if err := yaml.Unmarshal(encoded, &root); err != nil {
		return nil, err
	}
	if err := inBlocks(&root); err != nil {
		return nil, err
	}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&root)
	return out.Bytes(), err
}

// inBlocks takes JSON's braces off, and the quotes that a string does not need.
func inBlocks(node *yaml.Node) error {
	if node.Tag == "!!str" {
		return node.Encode(node.Value)
	}
	node.Style = 0
	for _, child := range node.Content {
		if err := inBlocks(child); err != nil {
			return err
		}
	}
	return nil
}
