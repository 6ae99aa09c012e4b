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
)

// Transient reports whether an error speaks of the database or the way to it,
// and so says nothing about the data that was being written.
func Transient(err error) bool {
	if code := sqlState(err); code != "" {
		// Classes: connection, transaction state, login, missing database, deadlock,
		// resources, shutdown or timeout, system. Codes: lock timeout, privilege.
		return slices.Contains([]string{"08", "25", "28", "3D", "40", "53", "57", "58"}, code[:2]) || code == "55P03" || code == "42501"
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc(
		[]error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, context.Canceled, io.EOF, io.ErrUnexpectedEOF},
		func(target error) bool { return errors.Is(err, target) })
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
