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

// all reads them, and describes them for the story.
func (r *rows) all(inner driver.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	r.columnTypes = inner.(columnTypes)
	for err == nil {
		row := make([]driver.Value, len(inner.Columns()))
		if err = inner.Next(row); err == nil {
			for i, value := range row {
				if borrowed, ok := value.([]byte); ok {
					row[i] = bytes.Clone(borrowed)
				}
			}
			r.values = append(r.values, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	said := text.Count(len(r.values), "row")
	if len(r.values) == 1 {
		var shown []string
		for i, value := range r.values[0] {
			if name := inner.Columns()[i]; name == "?column?" || len(r.values[0]) == 1 {
				shown = append(shown, showValue(value))
			} else {
				shown = append(shown, name+"="+showValue(value))
			}
		}
		said = cmp.Or(strings.Join(shown, ", "), said)
	}
	return said, cmp.Or(err, inner.Close())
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
