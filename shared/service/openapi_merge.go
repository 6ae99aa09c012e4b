package service

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mergeOpenAPI adds to own the wanted paths of shared that it lacks, and the components
// that those refer to. One whose name own uses for something else gets the prefix "Shared".
func mergeOpenAPI(own, shared []byte, wanted map[string]bool) ([]byte, error) {
	var into, from yaml.Node
	if err := errors.Join(yaml.Unmarshal(own, &into), yaml.Unmarshal(shared, &from)); err != nil {
		return nil, err
	}
	if !isFilledMapping(into) || !isFilledMapping(from) {
		return nil, errors.New("it is empty, or no YAML mapping")
	}
	m := merger{into: into.Content[0], from: from.Content[0], names: map[string]string{}}
	paths := findNode(m.from, "paths")
	if paths == nil {
		return nil, errors.New("a further description has no paths")
	}
	theirs := paths.Content
	for i := 0; i < len(theirs); i += 2 {
		path, item := theirs[i].Value, theirs[i+1]
		if wanted[path] && findNode(m.into, "paths", path) == nil {
			m.bringComponents(item)
			putNode(m.into, item, "paths", path)
		}
	}
	var merged bytes.Buffer
	encoder := yaml.NewEncoder(&merged)
	encoder.SetIndent(2)
	m.into.Content[0].HeadComment = "" // it speaks of the file on disk
	err := encoder.Encode(m.into)
	return merged.Bytes(), err
}

func isFilledMapping(document yaml.Node) bool {
	if len(document.Content) == 0 {
		return false
	}
	root := document.Content[0]
	return root.Kind == yaml.MappingNode && len(root.Content) > 0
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
		component := findNode(m.from, keys...)
		if component == nil { // it is one of own's
			return
		}
		m.bringComponents(component)
		if taken := findNode(m.into, keys...); taken != nil && !equalNodes(taken, component) {
			keys[2] = "Shared" + keys[2]
		}
		if findNode(m.into, keys...) == nil {
			putNode(m.into, component, keys...)
		}
		m.names[node.Value] = "#/" + strings.Join(keys, "/")
	}
	node.Value = m.names[node.Value]
}

func equalNodes(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equalNodes)
}

// findNode follows keys through nested mappings. It returns nil if one is missing.
func findNode(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == keys[0] {
			return findNode(node.Content[i+1], keys[1:]...)
		}
	}
	return nil
}

// putNode adds a value under keys that findNode does not know, and makes the mappings on the way.
func putNode(node, value *yaml.Node, keys ...string) {
	for _, key := range keys {
		if findNode(node, key) == nil {
			node.Kind = yaml.MappingNode // it may have been null, or {}
			node.Tag = ""
			node.Style = 0
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{})
		}
		node = findNode(node, key)
	}
	*node = *value
}
