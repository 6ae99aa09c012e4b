package asyncapi

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/strictjson"
)

// Schema is the JSON Schema of a message's data: the file schemas/TYPE.vVERSION.json in own, which
// may be nil, or else in shared/events. Without a file, it returns nil.
func Schema(own fs.FS, messageType string, version int) ([]byte, error) {
	name := fmt.Sprintf("schemas/%s.v%d.json", messageType, version)
	for _, files := range []fs.FS{own, events.Schemas} {
		if files == nil {
			continue
		}
		schema, err := fs.ReadFile(files, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		schema = bytes.TrimPrefix(schema, []byte("\ufeff"))
		if _, err := strictjson.Object[struct{}](schema); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if foreignReference.Match(schema) {
			return nil, fmt.Errorf("%s has a $ref to another file; put what it needs under $defs", name)
		}
		return schema, nil
	}
	return nil, nil
}

var (
	ownReference     = regexp.MustCompile(`("\$ref"\s*:\s*"#)([/"])`)
	foreignReference = regexp.MustCompile(`"\$ref"\s*:\s*"[^#]`)
)

// embedded makes a schema a part of the document, under a name. It is then no longer a
// file with a dialect and an address, and its references to itself start further up.
func embedded(schema []byte, name string) (jsontext.Value, error) {
	var parts struct {
		Dialect jsontext.Value `json:"$schema,omitzero"`
		Address jsontext.Value `json:"$id,omitzero"`
		Rest    jsontext.Value `json:",embed"`
	}
	moved := ownReference.ReplaceAll(schema, []byte("${1}/components/schemas/"+name+"${2}"))
	if err := json.Unmarshal(moved, &parts); err != nil {
		return nil, err
	}
	parts.Dialect = nil
	parts.Address = nil
	return json.Marshal(parts)
}
