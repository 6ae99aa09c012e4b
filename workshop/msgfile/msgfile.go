// Package msgfile splits a person's file into messages, without judging them.
package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/bonuslab/shared/events"
)

// Split reads one JSON value, an array of them, or one after another, as in
// JSON Lines. It returns all of them, or an error that names the line.
func Split(file []byte) (messages [][]byte, err error) {
	file, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}

	decoder := json.NewDecoder(bytes.NewReader(file))
	for {
		rest := bytes.TrimLeft(file[decoder.InputOffset():], " \t\r\n")
		var value json.RawMessage
		err := decoder.Decode(&value)
		switch {
		case errors.Is(err, io.EOF) && len(messages) == 0:
			return nil, errors.New("it holds no message")
		case errors.Is(err, io.EOF):
			return messages, nil
		case err != nil:
			return nil, locate(file, len(file)-len(rest))
		case value[0] != '[':
			messages = append(messages, value)
		default:
			var items []json.RawMessage
			if err := json.Unmarshal(value, &items); err != nil {
				return nil, err
			}
			for _, item := range items {
				messages = append(messages, item)
			}
		}
	}
}

// locate explains the broken value that starts at an offset.
func locate(file []byte, start int) error {
	line := func(offset int) int { return 1 + bytes.Count(file[:offset], []byte("\n")) }
	err := json.Unmarshal(file[start:], new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := line(start + max(0, int(syntax.Offset)-1))
		if at != line(start) {
			return fmt.Errorf("line %d, in the value that starts on line %d: %w", at, line(start), err)
		}
	}
	return fmt.Errorf("line %d: %w", line(start), err)
}

// Topic is where a message goes unless the sender says otherwise.
func Topic(message []byte) string {
	switch e, _ := events.Parse(message); e.Type {
	case events.BonusGrantType, events.BonusSpentType, events.UserForgottenType:
		return e.Type
	default: // where bonus will see it, and park it if it is no registration
		return events.UserRegisteredType
	}
}
