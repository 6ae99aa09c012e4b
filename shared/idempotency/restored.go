package idempotency

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/http"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// A restore loses keys with the rest. But each message that a Route sends names its request.
// So when the service puts such a message back, it can also stop the request from taking effect again.

// requestID must never change: it is stored in messages.
func (k Key) requestID() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(k.Scope), k.Scope, k.Value))
	return fmt.Sprintf("%x", digest[:16])
}

var errRestored = problem.New(http.StatusGone,
	"this request has taken effect; its answer was lost when the database was restored")

// NoteRestored makes a repeat of a request get 410. requestID is from a message that the request has sent.
// A service calls it when it puts that message back.
func NoteRestored(ctx context.Context, tx *sql.Tx, requestID string) error {
	return postgres.Exec(ctx, tx, `INSERT INTO idempotency_restored VALUES ($1) ON CONFLICT DO NOTHING`, requestID)
}
