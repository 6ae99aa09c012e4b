package events

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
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
	_ = optional("tracestate", a.TraceState, &e.TraceState)
	_ = optional("requestid", a.RequestID, &e.RequestID) // another sender may mean something else by it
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
		e.readBase64(a.DataBase64),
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
	TraceState      jsontext.Value `json:"tracestate"`
	RequestID       jsontext.Value `json:"requestid"`
	Data            jsontext.Value `json:"data"`
	DataBase64      jsontext.Value `json:"data_base64"`

	Others map[string]jsontext.Value `json:",embed"`
}

func required(name string, raw jsontext.Value, into *string) error {
	if err := optional(name, raw, into); err != nil {
		return err
	}
	if *into == "" {
		return fmt.Errorf("%s is missing", name)
	}
	return nil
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
	parsed, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		parsed, err = time.Parse(time.RFC3339, respell(stamp))
	}
	if year := parsed.UTC().Year(); err != nil || year < 1 || year > 9998 {
		return fmt.Errorf("time must be an RFC 3339 time with its zone, such as 2026-01-05T10:00:00Z, found %s",
			text.Quote(stamp))
	}
	e.Time = parsed.UTC()
	return nil
}

// otherSpelling has a space for the T, or a zone such as +0000, +00 or UTC.
var otherSpelling = regexp.MustCompile(`^([\d-]+)[T ]([\d:.,]+) ?(?:Z|UTC|([+-]\d\d):?(\d\d)?(?: [A-Z]+)?)$`)

// respell writes such a time as RFC 3339 does. One without a zone stays unreadable: it could be any.
func respell(stamp string) string {
	part := otherSpelling.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(stamp)))
	if part == nil {
		return stamp
	}
	return part[1] + "T" + part[2] + cmp.Or(part[3], "+00") + ":" + cmp.Or(part[4], "00")
}

// readBase64 takes the data from data_base64, where an SDK puts JSON that it was given as bytes.
func (e *Envelope) readBase64(raw jsontext.Value) error {
	var decoded []byte
	switch {
	case len(raw) == 0 || raw.Kind() == 'n':
		return nil
	case len(e.Data) > 0 && e.Data.Kind() != 'n':
		return errors.New("a message has data or data_base64, not both")
	case json.Unmarshal(raw, &decoded) != nil || !jsontext.Value(decoded).IsValid():
		return errors.New("the data is not JSON: data_base64 must be JSON in base64")
	}
	e.Data = decoded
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
