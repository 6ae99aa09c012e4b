package postgres

import (
	"context"
	"database/sql/driver"
	"net"
	"time"

	"example.com/bonuslab/shared/limits"
)

// conn adds two things that lib/pq lacks: deadlines that interrupt a read from
// a frozen server, and a cache of prepared statements.
type conn struct {
	Conn
	socket     net.Conn
	statements map[string]prepared
	txDone     <-chan struct{} // of the open transaction's context, if any
}

type prepared interface {
	driver.StmtQueryContext
	driver.StmtExecContext
}

const preparedStatements = 200

// bound puts a call's deadline on the socket. It also covers what follows the
// call without a context: reading its rows, and the commit.
func (c *conn) bound(ctx context.Context) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(limits.TransactionTime)
	}
	// The extra second lets a healthy server answer the cancel request. An
	// error means a closed socket, which the call itself reports.
	_ = c.socket.SetDeadline(deadline.Add(time.Second))
}

// prepare returns nil for a query that is to be sent as it is. One without
// arguments may hold several statements, which cannot be prepared.
func (c *conn) prepare(ctx context.Context, query string, args []driver.NamedValue) (prepared, error) {
	c.bound(ctx)
	if c.statements[query] == nil && len(args) > 0 && len(c.statements) < preparedStatements {
		statement, err := c.Prepare(query)
		if err != nil {
			return nil, err
		}
		c.statements[query] = statement.(prepared)
	}
	return c.statements[query], nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	switch statement, err := c.prepare(ctx, query, args); {
	case err != nil:
		return nil, err
	case statement != nil:
		return statement.QueryContext(c.unwatched(ctx), args)
	}
	return c.Conn.QueryContext(ctx, query, args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch statement, err := c.prepare(ctx, query, args); {
	case err != nil:
		return nil, err
	case statement != nil:
		return statement.ExecContext(c.unwatched(ctx), args)
	}
	return c.Conn.ExecContext(ctx, query, args)
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	c.bound(ctx)
	tx, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.txDone = ctx.Done()
	return watchedTx{tx, c}, nil
}

// unwatched spares a statement the goroutine with which lib/pq watches its
// context, if the transaction's goroutine watches the same one already.
func (c *conn) unwatched(ctx context.Context) context.Context {
	if ctx.Done() == c.txDone {
		return context.Background()
	}
	return ctx
}

type watchedTx struct {
	driver.Tx
	conn *conn
}

func (t watchedTx) Commit() error {
	t.conn.txDone = nil
	return t.Tx.Commit()
}

func (t watchedTx) Rollback() error {
	t.conn.txDone = nil
	return t.Tx.Rollback()
}

func (c *conn) Ping(ctx context.Context) error {
	c.bound(ctx)
	return c.Conn.Ping(ctx)
}
