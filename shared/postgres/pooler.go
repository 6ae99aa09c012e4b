package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
)

// lib/pq sends a statement with arguments in two steps. Outside a transaction,
// a pooler may hand the second step to another session. So it gets a transaction.

func (c *conn) needsTransaction(args []driver.NamedValue) bool {
	return c.pooled && c.tx == nil && len(args) > 0
}

func (c *conn) execInTransaction(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if _, err := c.Conn.ExecContext(ctx, `BEGIN`, nil); err != nil {
		return nil, err
	}
	result, err := c.Conn.ExecContext(ctx, query, args)
	finishErr := c.finish()
	return result, cmp.Or(err, finishErr)
}

func (c *conn) queryInTransaction(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if _, err := c.Conn.ExecContext(ctx, `BEGIN`, nil); err != nil {
		return nil, err
	}
	rows, err := c.Conn.QueryContext(ctx, query, args)
	if err != nil {
		_ = c.finish() // the query's error says more
		return nil, err
	}
	return rows, nil // openRows finishes it
}

// finish commits, which after an error rolls back.
func (c *conn) finish() error {
	_, err := c.Conn.ExecContext(context.Background(), `COMMIT`, nil)
	return err
}
