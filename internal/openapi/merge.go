// Package openapi joins a service's OpenAPI file with that of the shared routes.
package openapi

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Merge adds to own the wanted paths of shared that it lacks, and the components
// that those refer to. One whose name own uses for something else gets the prefix "Shared".
func Merge(own, shared []byte, wanted map[string]bool) ([]byte, error) {
	var into, from yaml.Node
	if err := errors.Join(yaml.Unmarshal(own, &into), yaml.Unmarshal(shared, &from)); err != nil {
		return nil, err
	}
	if len(into.Content) == 0 || into.Content[0].Kind != yaml.MappingNode || len(into.Content[0].Content) == 0 {
		return nil, errors.New("it is empty, or no YAML mapping")
	}
	m := merger{into: into.Content[0], from: from.Content[0], names: map[string]string{}}
	theirs := find(m.from, "paths").Content
	for i := 0; i < len(theirs); i += 2 {
		if path := theirs[i].Value; wanted[path] && find(m.into, "paths", path) == nil {
			m.bringComponents(theirs[i+1])
			put(m.into, theirs[i+1], "paths", path)
		}
	}
	var merged bytes.Buffer
	encoder := yaml.NewEncoder(&merged)
	encoder.SetIndent(2)
	m.into.Content[0].HeadComment = "" // it speaks of the file on disk
	err := encoder.Encode(m.into)
	return merged.Bytes(), err
}

type merger struct {
	into, from *yaml.Node
	names      map[string]string // the references that have been followed, and what they became
}

// bringComponents copies what a node refers to, and points its references at the copies.
func (m merger) bringComponents(node *yaml.Node) {
	for _, child := range node.Content {
		m.bringComponents(child)
	}
	if !strings.HasPrefix(node.Value, "#/components/") {
		return
	}
	if _, followed := m.names[node.Value]; !followed {
		keys := strings.Split(node.Value, "/")[1:]
		component := find(m.from, keys...)
		m.bringComponents(component)
		if taken := find(m.into, keys...); taken != nil && !equal(taken, component) {
			keys[2] = "Shared" + keys[2]
		}
		if find(m.into, keys...) == nil {
			put(m.into, component, keys...)
		}
		m.names[node.Value] = "#/" + strings.Join(keys, "/")
	}
	node.Value = m.names[node.Value]
}

func equal(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}

// find follows keys through nested mappings. It returns nil if one is missing.
func find(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == keys[0] {
			return find(node.Content[i+1], keys[1:]...)
		}
	}
	return nil
}

// put adds a value under keys that find does not know, and makes the mappings on the way.
func put(node, value *yaml.Node, keys ...string) {
	for _, key := range keys {
		if find(node, key) == nil {
			node.Kind, node.Tag, node.Style = yaml.MappingNode, "", 0 // it may have been null, or {}
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{})
		}
		node = find(node, key)
	}
	*node = *value
}
