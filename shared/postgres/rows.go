package postgres

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
)

// errRowsOpen is what lib/pq checks only for a statement that is not prepared.
var errRowsOpen = errors.New("the rows of an earlier query are still open")

type pqRows interface {
	driver.RowsNextResultSet
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypePrecisionScale
}

// openRows tells their connection of an error, and of their end.
type openRows struct {
	pqRows
	conn           *conn
	ownTransaction bool
}

func (r *openRows) Next(values []driver.Value) error {
	err := r.pqRows.Next(values)
	if err != nil && !errors.Is(err, io.EOF) {
		r.conn.note(err)
	}
	return err
}

func (r *openRows) Close() error {
	err := r.pqRows.Close()
	r.conn.reading = false
	if err != nil {
		r.conn.note(err)
	}
	if r.ownTransaction {
		err = cmp.Or(err, r.conn.finish())
	}
	return err
}
