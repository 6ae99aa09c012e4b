package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/pgtx"
)

// BeginTx is lib/pq's, but sends the transaction's first statements along.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin := `BEGIN READ WRITE`
	if options.ReadOnly {
		begin = `BEGIN READ ONLY`
	}
	if level := sql.IsolationLevel(options.Isolation); level != sql.LevelDefault {
		begin += ` ISOLATION LEVEL ` + level.String()
	}
	c.bound(ctx)
	// Until these empty rows are closed, lib/pq cancels whatever runs when ctx ends.
	watch, err := c.Conn.QueryContext(ctx, begin+`;`+pgtx.TakeStart(ctx, c.optional), nil)
	if err != nil {
		c.abandonBegin(ctx, err)
		return nil, err
	}
	c.tx = ctx
	c.abortion = ""
	return transaction{conn: c, watch: watch}, nil
}

// abandonBegin rolls back if the server has refused one of the first statements.
func (c *conn) abandonBegin(ctx context.Context, err error) {
	refusal, refused := errors.AsType[*pq.Error](err)
	if !refused {
		return
	}
	_, _ = c.Conn.ExecContext(ctx, `ROLLBACK`, nil) // if this fails, the connection is lost anyway

	if refusal.Code == pgerr.NotSupported { // a standby's answer to READ WRITE
		refusal.Code = pgerr.ReadOnlyTransaction
		c.standby = true
	}
}

type transaction struct {
	conn  *conn
	watch driver.Rows
}

// A lib/pq connection is its own transaction.

func (t transaction) Commit() error   { return t.end(driver.Tx.Commit) }
func (t transaction) Rollback() error { return t.end(driver.Tx.Rollback) }

func (t transaction) end(end func(driver.Tx) error) error {
	defer t.watch.Close()
	t.conn.bound(t.conn.tx)
	t.conn.tx = nil
	return end(t.conn.Conn.(driver.Tx))
}
