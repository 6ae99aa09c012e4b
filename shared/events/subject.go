package events

import (
	"strings"

	"github.com/google/uuid"
)

// Data is the content of a message. Its subject is whom or what it is about.
type Data interface {
	Subject() string
}

// CanonicalSubject is the one spelling under which a subject is stored. Letter case counts:
// aB3x and Ab3X are two subjects. Only a UUID is the same in either case, and is stored in lower case.
func CanonicalSubject(subject string) string {
	if !isUUID(subject) {
		return subject
	}
	return strings.ToLower(subject)
}

// isUUID says whether a text is a UUID as it is usually written, with its four hyphens.
func isUUID(s string) bool { return len(s) == 36 && uuid.Validate(s) == nil }
