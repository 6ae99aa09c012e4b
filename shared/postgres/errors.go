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
	_, connecting := errors.AsType[connectError](err)
	if connecting || pgerr.StalePlan(err) {
		return true
	}
	code := pgerr.Code(err)
	if code == "" {
		return pgerr.Unreachable(err) || errors.Is(err, sql.ErrTxDone) || errors.Is(err, context.Canceled)
	}
	return slices.Contains(transientClasses, code[:2]) || code == lockTimeout || code == missingPrivilege
}

var transientClasses = []string{
	"08", // the connection
	"25", // the transaction's state
	"28", // the login
	"3D", // a missing database
	"40", // a deadlock
	"53", // resources
	"57", // a shutdown or a timeout
	"58", // the system
}

const (
	lockTimeout      = "55P03"
	missingPrivilege = "42501"
)

// connectError is a failure to connect, with the mend if it is a usual one.
type connectError struct{ cause error }

func (e connectError) Unwrap() error { return e.cause }

func (e connectError) Error() string {
	said := e.cause.Error()
	code := pgerr.Code(e.cause)
	serverRefusesSetting := code == "42704"
	poolerRefusesSetting := code == "08P01" && strings.Contains(said, "startup parameter")
	switch {
	case errors.Is(e.cause, pq.ErrSSLNotSupported):
		return said + "; to connect without TLS, add sslmode=disable to the URL"
	case serverRefusesSetting || poolerRefusesSetting:
		return said + "; take it out of the URL or of $PGOPTIONS, and if it is needed, set it with ALTER ROLE"
	}
	return said
}

// Deadlocked reports whether the server gave up this transaction for another's sake.
func Deadlocked(err error) bool { return strings.HasPrefix(pgerr.Code(err), "40") }

// LockTimedOut reports whether a statement gave up waiting for a lock.
func LockTimedOut(err error) bool { return pgerr.Code(err) == lockTimeout }
