package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/lib/pq"
)

// Transient reports whether an error speaks of the database or the way to it,
// and so says nothing about the data that was being written.
func Transient(err error) bool {
	if refusal, ok := errors.AsType[*pq.Error](err); ok {
		// Classes: connection, transaction state, login, missing database, deadlock,
		// resources, shutdown or timeout, system. Codes: lock timeout, privilege.
		return slices.Contains([]string{"08", "25", "28", "3D", "40", "53", "57", "58"}, string(refusal.Code.Class())) ||
			refusal.Code == "55P03" || refusal.Code == "42501"
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc(
		[]error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, context.Canceled, io.EOF, io.ErrUnexpectedEOF},
		func(target error) bool { return errors.Is(err, target) })
}

// Deadlocked reports whether the server gave up this transaction for another's sake.
func Deadlocked(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	return ok && refusal.Code.Class() == "40"
}
