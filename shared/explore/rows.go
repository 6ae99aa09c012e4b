package explore

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"

	"example.com/bonuslab/shared/text"
)

// rows are read to their end within their step, since a later row may have to wait for a lock.
type rows struct {
	columnTypes
	conn   *conn
	ctx    context.Context
	query  Step
	values [][]driver.Value
}

type columnTypes interface {
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeDatabaseTypeName
}

// readAll takes all the rows of a query, and closes inner.
func (r *rows) readAll(inner driver.Rows) error {
	r.columnTypes = inner.(columnTypes)
	for {
		row := make([]driver.Value, len(inner.Columns()))
		err := inner.Next(row)
		if errors.Is(err, io.EOF) {
			return inner.Close()
		}
		if err != nil {
			_ = inner.Close() // err is the cause
			return err
		}

		for i, value := range row {
			if borrowed, ok := value.([]byte); ok {
				row[i] = bytes.Clone(borrowed)
			}
		}
		r.values = append(r.values, row)
	}
}

// describe is the result for the story: the values of a single row, or else a count.
func (r *rows) describe() string {
	count := text.Count(len(r.values), "row")
	if len(r.values) != 1 {
		return count
	}

	row := r.values[0]
	var shown []string
	for i, name := range r.Columns() {
		if name == "?column?" || len(row) == 1 {
			shown = append(shown, showValue(row[i]))
		} else {
			shown = append(shown, name+"="+showValue(row[i]))
		}
	}
	return cmp.Or(strings.Join(shown, ", "), count)
}

func (r *rows) Next(row []driver.Value) error {
	if len(r.values) == 0 {
		return io.EOF
	}
	copy(row, r.values[0])
	r.values = r.values[1:]
	return nil
}

func (r *rows) Close() error {
	r.conn.rows.CompareAndSwap(r, nil)
	return nil
}
