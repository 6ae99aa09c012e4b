package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

func (c command) subject() (explore.Subject, error) {
	header, err := c.header()
	if err != nil {
		return explore.Subject{}, err
	}
	s := explore.Subject{
		Program: &explore.Program{
			Command: c.Command,
			Path:    "/" + strings.TrimPrefix(strings.TrimSpace(c.Path), "/"),
			Header:  header,
		},
		Rule:   explore.Rule{SQL: c.Rule, Want: c.Want, Ignore: c.Ignore},
		Bounds: explore.Bounds{Faults: c.Faults, Time: c.Time},
	}
	if c.IDField != "" {
		s.SetID = c.setID
	}

	s.Migrate, err = c.migration()
	if err != nil {
		return s, err
	}
	for _, file := range c.Message {
		m, err := c.readMessage(file)
		if err != nil {
			return s, err
		}
		s.Messages = append(s.Messages, m)
	}
	return s, nil
}

func (c command) header() (http.Header, error) {
	header := http.Header{}
	for _, line := range c.Header {
		name, value, hasColon := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		value = strings.TrimSpace(value)
		if !hasColon || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("--header %s is not of the form 'Name: value'", text.Quote(line))
		}
		header.Add(name, value)
	}
	return header, nil
}

const mostSchemaBytes = 64 << 20

// pg_dump writes these two commands of psql around each dump.
var restrict = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

func (c command) migration() (func(context.Context, *sql.DB) error, error) {
	switch {
	case c.Migrate != "" && runtime.GOOS == "windows":
		return explore.Command("cmd", "/C", c.Migrate), nil
	case c.Migrate != "":
		return explore.Command("sh", "-c", c.Migrate), nil
	}

	schema, err := readFile(c.Schema, mostSchemaBytes)
	if err != nil {
		return nil, err
	}
	schema, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), schema)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Schema, err)
	}
	return func(ctx context.Context, db *sql.DB) error {
		if err := explore.SQL(restrict.ReplaceAllString(string(schema), ""))(ctx, db); err != nil {
			return fmt.Errorf("%s: %w\nIt must be plain SQL. From a database, get that with "+
				"pg_dump --no-owner --no-privileges, and --schema-only or --inserts", c.Schema, err)
		}
		return nil
	}, nil
}

func readFile(name string, most int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, most+1))
	if int64(len(content)) > most {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", name, most)
	}
	return content, err
}

// readMessage gives the message its own id as its UUID. So the default rule knows what a new id has replaced.
func (c command) readMessage(file string) (*message.Message, error) {
	body, err := readFile(file, limits.MessageBytes)
	if err != nil {
		return nil, err
	}
	if c.IDField == "" {
		return message.NewMessage(file, body), nil
	}
	from, to, err := findField(body, c.IDField)
	if err != nil {
		return nil, fmt.Errorf("%s: --id-field %s: %w", file, text.Quote(c.IDField), err)
	}
	return message.NewMessage(strings.Trim(string(body[from:to]), `"`), body), nil
}

// setID leaves every other byte as it is. A number gets a number.
func (c command) setID(m *message.Message, id string) {
	from, to, _ := findField(m.Payload, c.IDField) // readMessage has found it
	if m.Payload[from] == '"' {
		id = `"` + id + `"`
	}
	m.Payload = slices.Concat(m.Payload[:from], []byte(id), m.Payload[to:])
}

// findField says where in a JSON object a member's value stands.
func findField(body []byte, name string) (from, to int, _ error) {
	object := bytes.TrimPrefix(body, []byte("\ufeff"))
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	if opening, err := decoder.ReadToken(); err != nil || opening.Kind() != '{' {
		return 0, 0, errors.New("the file is no JSON object")
	}
	for decoder.PeekKind() == '"' {
		key, err := decoder.ReadToken()
		if err != nil {
			return 0, 0, err
		}
		isField := key.String() == strings.TrimSpace(name)
		value, err := decoder.ReadValue()
		switch {
		case err != nil:
			return 0, 0, err
		case isField && value.Kind() != '"' && value.Kind() != '0':
			return 0, 0, errors.New("its value is neither a string nor a number")
		case isField:
			to = len(body) - len(object) + int(decoder.InputOffset())
			return to - len(value), to, nil
		}
	}
	return 0, 0, errors.New("the object has no such field at its top level")
}
