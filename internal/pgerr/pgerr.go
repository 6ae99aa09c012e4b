// Package pgerr tells PostgreSQL's errors apart, from lib/pq or from pgx.
package pgerr

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/lib/pq"
)

// The server's codes that are told apart by name.
const (
	NotSupported        = "0A000"
	ReadOnlyTransaction = "25006"
)

// Code is the server's five-letter code, or else "".
func Code(err error) string {
	refusal, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	if !ok || len(refusal.SQLState()) != 5 {
		return ""
	}
	return refusal.SQLState()
}

// Unreachable reports whether an error says that the server is down or out of
// reach for now, and not that it has refused the URL.
func Unreachable(err error) bool {
	if code := Code(err); code != "" {
		// Classes: resources, starting or stopping, connection. Codes: a standby, a database that is
		// closed. PgBouncer has one code for everything, so its words decide.
		return code[:2] == "53" || code[:2] == "57" || code == ReadOnlyTransaction || code == "55000" ||
			code[:2] == "08" && !strings.Contains(err.Error(), "authentication") && !strings.Contains(err.Error(), "startup parameter")
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc([]error{driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF},
		func(target error) bool { return errors.Is(err, target) })
}

// Busy reports whether the server has refused a statement for the state that it is
// in, and not for the data: short of resources, read-only, or without a privilege.
func Busy(err error) bool {
	code := Code(err)
	return strings.HasPrefix(code, "53") || strings.HasPrefix(code, "58") || code == ReadOnlyTransaction || code == "42501"
}

// Stale reports whether a statement may have failed only because it was prepared
// before a column changed its type. The next try prepares it again.
func Stale(err error) bool {
	// The codes: a value out of range, types that do not match, no such operator.
	return StalePlan(err) || slices.Contains([]string{"22003", "42804", "42883"}, Code(err))
}

// StalePlan reports whether the server says so itself.
func StalePlan(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	return ok && refusal.Code == NotSupported && refusal.Routine == "RevalidateCachedQuery"
}

// Cancelled reports whether a statement was cancelled, or ran into a statement timeout.
func Cancelled(err error) bool { return Code(err) == "57014" }

// Aborted reports whether a statement was refused because an earlier one of its transaction failed.
func Aborted(err error) bool { return Code(err) == "25P02" }
