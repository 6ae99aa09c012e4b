package eventstore

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Test for these with errors.Is.
var (
	// ErrNoStream says that a stream has no events, or had none by the time that was asked for. A route answers 404.
	ErrNoStream = errors.New("no such stream")
	// ErrWrongVersion says that a stream is not at the version that was expected. A route answers 409.
	ErrWrongVersion = errors.New("wrong version")
	// ErrUnknownType says that an event's type is not among the Types, as after a rollback to an older
	// program. A route answers 500.
	ErrUnknownType = errors.New("unknown type of event")
)

// refusal is one of those errors, which is also the answer to a request.
type refusal struct {
	kind   error
	answer *problem.Problem
}

func (r refusal) Error() string   { return r.answer.Detail }
func (r refusal) Unwrap() []error { return []error{r.kind, r.answer} }

func noStream(id string) error {
	return refusal{ErrNoStream, problem.New(http.StatusNotFound, "nothing is known of "+text.Quote(id))}
}

func wrongVersion(id string, found, expected int64) error {
	detail := fmt.Sprintf("%s is at version %d, not %d", text.Quote(id), found, expected)
	return refusal{ErrWrongVersion, problem.New(http.StatusConflict, detail)}
}

func (s store[S, E]) unknownType(eventType Type, h Header) error {
	detail := fmt.Sprintf("%v: %s, at version %d of stream %s in %s; this program's Types are %v",
		ErrUnknownType, text.Quote(string(eventType)), h.Version, text.Quote(h.Stream), s.Table, s.Types)
	return refusal{ErrUnknownType, problem.New(http.StatusInternalServerError, detail)}
}

// readError wraps the error of a query for one stream. An id that the key's
// column cannot hold, such as "x" for a uuid, names no stream.
func (s store[S, E]) readError(id string, err error) error {
	const dataException = "22"
	if strings.HasPrefix(pgerr.Code(err), dataException) {
		return noStream(id)
	}
	return fmt.Errorf("read from %s: %w", s.Table, err)
}
