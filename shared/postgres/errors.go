package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgerr"
)

// Transient reports whether an error speaks of the database or the way to it,
// and so says nothing about the data that was being written.
func Transient(err error) bool {
	if _, connecting := errors.AsType[connectError](err); connecting || pgerr.StalePlan(err) {
		return true
	}
	if code := pgerr.Code(err); code != "" {
		// Classes: connection, transaction state, login, missing database, deadlock,
		// resources, shutdown or timeout, system. Codes: lock timeout, privilege.
		return slices.Contains([]string{"08", "25", "28", "3D", "40", "53", "57", "58"}, code[:2]) || code == "55P03" || code == "42501"
	}
	return pgerr.Unreachable(err) || errors.Is(err, sql.ErrTxDone) || errors.Is(err, context.Canceled)
}

// connectError is a failure to connect, with the mend if it is a usual one.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func (e connectError) Error() string {
	switch code := pgerr.Code(e.error); {
	case errors.Is(e.error, pq.ErrSSLNotSupported):
		return e.error.Error() + "; to connect without TLS, add sslmode=disable to the URL"
	case code == "42704" || code == "08P01" && strings.Contains(e.error.Error(), "startup parameter"):
		return e.error.Error() + "; take it out of the URL or of $PGOPTIONS, and if it is needed, set it with ALTER ROLE"
	}
	return e.error.Error()
}

// Deadlocked reports whether the server gave up this transaction for another's sake.
func Deadlocked(err error) bool { return strings.HasPrefix(pgerr.Code(err), "40") }

// LockTimedOut reports whether a statement gave up waiting for a lock.
func LockTimedOut(err error) bool { return pgerr.Code(err) == "55P03" }
