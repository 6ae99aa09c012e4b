// Package strictjson reads JSON without guessing: a repeated name, invalid
// UTF-8 or deep nesting is an error, worded for the person who sent it.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// Object reads a JSON object into a T. Unknown names are ignored.
func Object[T any](data []byte, options ...json.Options) (T, error) {
	var value T
	if kind := jsontext.Value(data).Kind(); kind != '{' {
		return value, fmt.Errorf("expected a JSON object, found %s", found(data))
	}
	if tooDeep(data) {
		return value, fmt.Errorf("the JSON is nested deeper than %d levels", limits.Nesting)
	}
	err := json.Unmarshal(data, &value, options...)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return value, fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		field := strings.ReplaceAll(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "/", ".")
		return value, fmt.Errorf("%s has the wrong type or form", text.Short(field, 80))
	}
	return value, err
}

// Whole reads a JSON number as a whole number from 1 to most.
func Whole(name string, raw jsontext.Value, most int64) (int64, error) {
	digits, fraction, _ := strings.Cut(string(raw), ".")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || strings.Trim(fraction, "0") != "" || n < 1 || n > most {
		return 0, fmt.Errorf("%s must be a whole number from 1 to %d, found %s", name, most, found(raw))
	}
	return n, nil
}

func found(data []byte) string {
	if len(bytes.TrimSpace(data)) == 0 {
		return "nothing"
	}
	return text.Short(string(data), 40)
}

func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limits.Nesting {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for decoder.StackDepth() <= limits.Nesting {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
