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

// The server's codes that other packages tell apart by name.
const (
	NotSupported        = "0A000"
	ReadOnlyTransaction = "25006"
	UndefinedTable      = "42P01"
)

// refusal is a server's error as any driver returns it.
type refusal interface {
	error
	SQLState() string
}

// Code is the server's five-letter code, or else "".
func Code(err error) string {
	refused, ok := errors.AsType[refusal](err)
	if !ok || len(refused.SQLState()) != 5 {
		return ""
	}
	return refused.SQLState()
}

// Unreachable reports whether an error says that the server is down or out of
// reach for now, and not that it has refused the URL.
func Unreachable(err error) bool {
	code := Code(err)
	if code == "" {
		return connectionLost(err)
	}
	switch code[:2] {
	case "53", "57": // short of resources; starting or stopping
		return true
	case "08": // the connection: PgBouncer has this class for everything, so its words decide
		return !strings.Contains(err.Error(), "authentication") && !strings.Contains(err.Error(), "startup parameter")
	}
	return code == ReadOnlyTransaction || code == "55000" // a standby; a database that is closed
}

func connectionLost(err error) bool {
	for _, lost := range []error{driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, lost) {
			return true
		}
	}
	_, ofNetwork := errors.AsType[net.Error](err)
	return ofNetwork
}

// Stale reports whether a statement may have failed only because it was prepared
// before a column changed its type. The next try prepares it again.
func Stale(err error) bool {
	// The codes: a value out of range, types that do not match, no such operator.
	return StalePlan(err) || slices.Contains([]string{"22003", "42804", "42883"}, Code(err))
}

// StalePlan reports whether the server says so itself.
func StalePlan(err error) bool {
	refused, ok := errors.AsType[*pq.Error](err)
	return ok && refused.Code == NotSupported && refused.Routine == "RevalidateCachedQuery"
}

// Cancelled reports whether a statement was cancelled, or ran into a statement timeout.
func Cancelled(err error) bool { return Code(err) == "57014" }

// Aborted reports whether a statement was refused because an earlier one of its transaction failed.
func Aborted(err error) bool { return Code(err) == "25P02" }

// InTransaction reports whether a statement was refused because it cannot run
// in a transaction, or commits by itself.
func InTransaction(err error) bool {
	code := Code(err)
	return code == "25001" || code == "2D000"
}
