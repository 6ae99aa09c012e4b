package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/lib/pq"
)

// Transient reports whether an error speaks of the database or the way to it,
// and so says nothing about the data that was being written.
func Transient(err error) bool {
	if _, connecting := errors.AsType[connectError](err); connecting || stalePlan(err) {
		return true
	}
	if code := sqlState(err); code != "" {
		// Classes: connection, transaction state, login, missing database, deadlock,
		// resources, shutdown or timeout, system. Codes: lock timeout, privilege.
		return slices.Contains([]string{"08", "25", "28", "3D", "40", "53", "57", "58"}, code[:2]) || code == "55P03" || code == "42501"
	}
	return lostConnection(err) || errors.Is(err, sql.ErrTxDone) || errors.Is(err, context.Canceled)
}

func lostConnection(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc([]error{driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF},
		func(target error) bool { return errors.Is(err, target) })
}

// The server's codes that are told apart here.
const (
	notSupported        = "0A000"
	readOnlyTransaction = "25006"
	inFailedTransaction = "25P02"
)

// Stale reports whether a statement may have failed only because it was prepared
// before a column changed its type. The next try prepares it again.
func Stale(err error) bool {
	// The codes: a value out of range, types that do not match, no such operator.
	return stalePlan(err) || slices.Contains([]string{"22003", "42804", "42883"}, sqlState(err))
}

func stalePlan(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	return ok && refusal.Code == notSupported && refusal.Routine == "RevalidateCachedQuery"
}

// Unreachable reports whether an error says that the server is down or out of
// reach for now, and not that it has refused the URL.
func Unreachable(err error) bool {
	if code := sqlState(err); code != "" {
		// Classes: resources, starting or stopping, connection. Codes: a standby, a database that is
		// closed. PgBouncer has one code for everything, so its words decide.
		return code[:2] == "53" || code[:2] == "57" || code == readOnlyTransaction || code == "55000" ||
			code[:2] == "08" && !strings.Contains(err.Error(), "authentication") && !strings.Contains(err.Error(), "startup parameter")
	}
	return lostConnection(err)
}

// Busy reports whether the server has refused a statement for the state that it is
// in, and not for the data: short of resources, read-only, or without a privilege.
func Busy(err error) bool {
	code := sqlState(err)
	return strings.HasPrefix(code, "53") || strings.HasPrefix(code, "58") || code == readOnlyTransaction || code == "42501"
}

// Cancelled reports whether a statement was cancelled, or ran into a statement timeout.
func Cancelled(err error) bool { return sqlState(err) == "57014" }

// Aborted reports whether a statement was refused because an earlier one of its transaction failed.
func Aborted(err error) bool { return sqlState(err) == inFailedTransaction }

// connectError is a failure to connect, with the mend if it is a usual one.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func (e connectError) Error() string {
	switch code := sqlState(e.error); {
	case errors.Is(e.error, pq.ErrSSLNotSupported):
		return e.error.Error() + "; to connect without TLS, add sslmode=disable to the URL"
	case code == "42704" || code == "08P01" && strings.Contains(e.error.Error(), "startup parameter"):
		return e.error.Error() + "; take it out of the URL or of $PGOPTIONS, and if it is needed, set it with ALTER ROLE"
	}
	return e.error.Error()
}

// Deadlocked reports whether the server gave up this transaction for another's sake.
func Deadlocked(err error) bool { return strings.HasPrefix(sqlState(err), "40") }

// LockTimedOut reports whether a statement gave up waiting for a lock.
func LockTimedOut(err error) bool { return sqlState(err) == "55P03" }

// sqlState is the server's five-letter code, from lib/pq or pgx, or else "".
func sqlState(err error) string {
	refusal, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	if !ok || len(refusal.SQLState()) != 5 {
		return ""
	}
	return refusal.SQLState()
}
