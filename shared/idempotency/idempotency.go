// Package idempotency lets an HTTP client that got no answer ask again safely.
//
// The client names each request with the header Idempotency-Key. [Route] runs your function in a transaction,
// and stores its answer in that transaction, under the key. A repeat gets the stored answer, and nothing runs again.
package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

//go:embed migrations
var migrations embed.FS

// Migrate creates the table of keys.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "idempotency", migrations)
}

// Key is a client's name for one request. Keys in different scopes are unrelated.
type Key struct{ Scope, Value string }

// FromHeader reads Idempotency-Key, quoted or bare. Value is empty without one.
func FromHeader(header http.Header, scope string) (Key, error) {
	value := header.Get("Idempotency-Key")
	if len(value) >= 2 && strings.HasPrefix(value, `"`) && strings.HasSuffix(value, `"`) {
		value = value[1 : len(value)-1]
	}
	if err := text.Check("Idempotency-Key", value, limits.IDBytes); err != nil {
		return Key{}, problem.Invalid(err.Error())
	}
	return Key{scope, value}, nil
}

type answer[Out any] struct {
	Result  Out              `json:"result"`
	Refusal *problem.Problem `json:"refusal,omitzero"`

	subject string // has a column of its own
}

// OnceAbout runs work in a transaction that also stores its answer under the key, and a repeat gets that answer.
// A refusal, such as problem.Conflict, is an answer too: what work has written is undone, and the refusal is stored.
// Any other error stores nothing, and neither does problem.Invalid, so the key can be used again.
// With an empty key, work simply runs.
//
// work also says whom the request is about, if anyone, even beside a refusal.
// When that subject is forgotten, so is the answer.
func OnceAbout[In, Out any](
	ctx context.Context, db *sql.DB, key Key, request In, work func(*sql.Tx) (_ Out, subject string, _ error),
) (Out, error) {
	var refused answer[Out]
	answerOf := func(tx *sql.Tx) (answer[Out], error) {
		result, subject, err := work(tx)
		refused = answer[Out]{Refusal: lastingRefusal(err), subject: subject}
		return answer[Out]{Result: result, subject: subject}, err
	}
	a, err := answerOnce(ctx, db, key, request, answerOf)
	if pgerr.Stale(err) {
		a, err = answerOnce(ctx, db, key, request, answerOf)
	}
	if refused.Refusal != nil && key.Value != "" {
		a, err = answerOnce(ctx, db, key, request, func(*sql.Tx) (answer[Out], error) { return refused, nil })
	}
	if err != nil {
		return a.Result, err
	}
	if a.Refusal != nil {
		return a.Result, a.Refusal
	}
	return a.Result, nil
}

// lastingRefusal is nil unless an error says that a sound request was looked at, and refused.
func lastingRefusal(err error) *problem.Problem {
	p, refused := errors.AsType[*problem.Problem](err)
	if !refused || p.Status == http.StatusBadRequest || p.Status == http.StatusTooManyRequests ||
		p.Status >= http.StatusInternalServerError {
		return nil
	}
	return p
}

// answerOnce returns the answer that is stored under the key, or else makes and stores one, in one transaction.
func answerOnce[In, Out any](
	ctx context.Context, db *sql.DB, key Key, request In, makeAnswer func(*sql.Tx) (answer[Out], error),
) (a answer[Out], _ error) {
	err := postgres.InTx(ctx, db, func(tx *sql.Tx) (err error) {
		if key.Value == "" {
			a, err = makeAnswer(tx)
			return err
		}
		stored, err := claim(ctx, tx, key, request)
		if err != nil {
			return err
		}
		if stored != nil {
			return json.Unmarshal(stored, &a)
		}
		a, err = makeAnswer(tx)
		if err != nil {
			return err
		}
		stored, err = json.Marshal(a)
		if err != nil {
			return err
		}
		return postgres.Exec(ctx, tx, `UPDATE idempotency_keys SET answer = $3, subject = $4 WHERE key = $1 AND scope = $2`,
			key.Value, key.Scope, string(stored), events.CanonicalSubject(a.subject))
	})
	return a, err
}

// claim returns the stored answer, or nil to the first request. It waits for
// a request with the same key that is still running.
func claim[In any](ctx context.Context, tx *sql.Tx, key Key, request In) ([]byte, error) {
	digest, err := digestOf(request)
	if err != nil {
		return nil, err
	}
	type row struct {
		Request, Answer []byte
		Restored        bool
	}
	first, err := postgres.One[row](ctx, tx, `
		INSERT INTO idempotency_keys AS k (key, scope, request, subject) VALUES ($1, $2, $3, '')
		ON CONFLICT (key, scope) DO UPDATE SET request = k.request
		RETURNING request, answer, EXISTS (SELECT FROM idempotency_restored r WHERE r.request = $4)`,
		key.Value, key.Scope, digest, key.requestID())
	if err != nil {
		return nil, err
	}
	if first.Restored && first.Answer == nil {
		return nil, errRestored
	}
	forgotten := len(first.Request) == 0
	if !forgotten && !bytes.Equal(first.Request, digest) {
		return nil, problem.New(http.StatusUnprocessableEntity,
			"this Idempotency-Key was used with another body; a new request needs a new key")
	}
	return first.Answer, nil
}

func digestOf[In any](request In) ([]byte, error) {
	encoded, err := json.Marshal(request)
	digest := sha256.Sum256(encoded)
	return digest[:], err
}
