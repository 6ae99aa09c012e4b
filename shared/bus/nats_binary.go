package bus

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"example.com/bonuslab/shared/strictjson"
)

// payloadOf is a stored message's payload. A CloudEvent in binary mode, which has its attributes in
// headers and its data as the body, is put into structured mode: always in the same bytes, and with
// all that is wrong with it, so that its reader judges both modes alike.
func payloadOf(header nats.Header, body []byte) []byte {
	attributes := binaryAttributes(header, body)
	if attributes == nil {
		return body
	}
	envelope := []byte("{")
	for _, name := range slices.SortedFunc(maps.Keys(attributes), subjectFirst) {
		envelope = appendMember(envelope, name, attributes[name]...)
	}
	if len(body) == 0 {
		return finish(envelope)
	}

	if jsontext.Value(body).IsValid() { // a body must not add members of its own
		whole := slices.Concat(envelope, []byte(`"data":`), body, []byte("}"))
		if _, err := strictjson.Object[struct{}](whole); err == nil {
			return whole
		}
	}
	// Such a body must not make the id unreadable. As text too, it can be found when a user is forgotten.
	envelope = appendMember(envelope, "data_base64", base64.StdEncoding.EncodeToString(body))
	return finish(appendMember(envelope, dataAsText, string(body)))
}

const dataAsText = "data_text"

// binaryAttributes is nil unless a message is in binary mode. Names of headers may be in any letter case.
func binaryAttributes(header nats.Header, body []byte) (attributes map[string][]string) {
	var contentType []string
	for key, values := range header {
		name, isAttribute := cutPrefixFold(key, "ce-")
		switch {
		case strings.EqualFold(key, "content-type"):
			contentType = append(contentType, values...)
		case isAttribute && name != "data" && name != "data_base64" && name != dataAsText:
			if attributes == nil {
				attributes = map[string][]string{}
			}
			for _, value := range values {
				attributes[name] = append(attributes[name], decodeAttribute(name, value))
			}
		}
	}

	if attributes == nil || slices.ContainsFunc(contentType, isStructured) {
		return nil
	}
	if attributes["specversion"] == nil && bytes.Contains(body, []byte(`"specversion"`)) {
		return nil // a structured event, some of whose attributes were copied into headers
	}
	if attributes["datacontenttype"] == nil && contentType != nil {
		attributes["datacontenttype"] = contentType
	}
	return attributes
}

func isStructured(contentType string) bool {
	_, is := cutPrefixFold(contentType, "application/cloudevents")
	return is
}

// cutPrefixFold returns the rest in lower case.
func cutPrefixFold(s, prefix string) (rest string, found bool) {
	if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return "", false
	}
	return strings.ToLower(s[len(prefix):]), true
}

// decodeAttribute undoes percent-encoding. The Go SDK does not encode, so a value that no encoder
// would have written stays as it is: 100%, or the URI /a%20b, which would have become /a%2520b.
func decodeAttribute(name, value string) string {
	if !utf8.ValidString(value) {
		return url.PathEscape(value) // JSON cannot hold it
	}
	isURI := name == "source" || name == "dataschema"
	if isURI && strings.Count(value, "%") != strings.Count(value, "%25") {
		return value
	}
	decoded, err := url.PathUnescape(value)
	if err != nil || !utf8.ValidString(decoded) {
		return value
	}
	return decoded
}

// subjectFirst keeps the subject where plainSubject looks for it.
func subjectFirst(a, b string) int {
	switch {
	case a == "subject":
		return -1
	case b == "subject":
		return 1
	default:
		return cmp.Compare(a, b)
	}
}

// appendMember ends with a comma. A header that is repeated with different values
// becomes an array, which no reader takes for an attribute.
func appendMember(object []byte, name string, values ...string) []byte {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	quoted := make([][]byte, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	value := bytes.Join(quoted, []byte(","))
	if len(values) != 1 {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	return append(object, slices.Concat(quote(name), []byte(":"), value, []byte(","))...)
}

func quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s) // it replaces invalid UTF-8, and says so
	return quoted
}

func finish(object []byte) []byte { return append(bytes.TrimSuffix(object, []byte(",")), '}') }
