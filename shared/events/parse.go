package events

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/text"
)

// Parse reads an envelope strictly. Beside an error it returns the attributes
// that were sound, so that a rejected message can still be found by its id.
func Parse(payload []byte) (Envelope, error) {
	e := Envelope{SchemaVersion: NoVersion}
	a, err := strictjson.Object[attributes](payload)
	if err != nil {
		return e, err
	}
	e.Data = a.Data
	_ = optional("traceparent", a.TraceParent, &e.TraceParent) // a broken trace must not stop a message
	var stamp string
	err = cmp.Or(
		required("specversion", a.SpecVersion, &e.SpecVersion),
		required("id", a.ID, &e.ID),
		required("source", a.Source, &e.Source),
		required("type", a.Type, &e.Type),
		optional("subject", a.Subject, &e.Subject),
		optional("datacontenttype", a.DataContentType, &e.DataContentType),
		optional("time", a.Time, &stamp),
		a.schemaVersion(&e.SchemaVersion),
		e.readTime(stamp),
		e.checkFormat(),
	)
	return e, err
}

// attributes are an envelope's members, still as JSON.
type attributes struct {
	SpecVersion     jsontext.Value `json:"specversion"`
	ID              jsontext.Value `json:"id"`
	Source          jsontext.Value `json:"source"`
	Type            jsontext.Value `json:"type"`
	Subject         jsontext.Value `json:"subject"`
	Time            jsontext.Value `json:"time"`
	DataContentType jsontext.Value `json:"datacontenttype"`
	SchemaVersion   jsontext.Value `json:"schemaversion"`
	TraceParent     jsontext.Value `json:"traceparent"`
	Data            jsontext.Value `json:"data"`

	Others map[string]jsontext.Value `json:",inline"`
}

func required(name string, raw jsontext.Value, into *string) error {
	err := optional(name, raw, into)
	if err == nil && *into == "" {
		return fmt.Errorf("%s is missing", name)
	}
	return err
}

func optional(name string, raw jsontext.Value, into *string) error {
	if len(raw) == 0 || raw.Kind() == 'n' {
		return nil
	}
	var buffer [64]byte
	unquoted, err := jsontext.AppendUnquote(buffer[:0], raw)
	if err != nil || len(unquoted) == 0 {
		return fmt.Errorf("%s must be a string that is not empty", name)
	}
	value := string(unquoted)
	if err := text.Check(name, value, limits.IDBytes); err != nil {
		return err
	}
	*into = value
	return nil
}

func (a attributes) schemaVersion(into *int) error {
	const name = "schemaversion"
	for other := range a.Others {
		if strings.EqualFold(other, name) {
			return fmt.Errorf("CloudEvents forbids the name %s; spell it %s", text.Quote(other), name)
		}
	}
	raw := a.SchemaVersion
	if raw == nil {
		return errors.New(name + " is missing")
	}
	version, err := strconv.ParseUint(strings.Trim(strings.TrimSuffix(string(raw), ".0"), `"`), 10, 31)
	if err != nil {
		return fmt.Errorf("%s must be a whole number, found %s", name, text.Short(string(raw), 40))
	}
	*into = int(version)
	return nil
}

func (e *Envelope) readTime(stamp string) error {
	if stamp == "" {
		return nil
	}
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(stamp))
	if year := parsed.UTC().Year(); err != nil || year < 1 || year > 9998 {
		return fmt.Errorf("time must be an RFC 3339 time such as 2026-01-05T10:00:00Z, found %s", text.Quote(stamp))
	}
	e.Time = parsed.UTC()
	return nil
}

func (e *Envelope) checkFormat() error {
	if e.SpecVersion != "1.0" {
		return fmt.Errorf(`specversion must be "1.0", found %s`, text.Quote(e.SpecVersion))
	}
	if e.DataContentType == "" || e.DataContentType == "application/json" {
		return nil
	}
	media, _, _ := mime.ParseMediaType(e.DataContentType)
	if !strings.HasSuffix(media, "/json") && !strings.HasSuffix(media, "+json") {
		return fmt.Errorf("datacontenttype must be JSON, found %s", text.Quote(e.DataContentType))
	}
	return nil
}
