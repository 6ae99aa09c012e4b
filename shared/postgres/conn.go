package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"net"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/limits"
)

// conn adds what lib/pq lacks, without changing what a statement means:
// deadlines that interrupt a read from a frozen server, leaving a standby,
// prepared statements (prepared.go) and working behind a pooler (pooler.go).
type conn struct {
	Conn
	socket    net.Conn
	connector *connector
	cache     cache

	pooled   bool
	standby  bool   // it is closed after each use, so that the next one finds the writer
	unusual  bool   // the session may have a timeout, or another isolation level than PostgreSQL's own
	optional string // the server's answer to pgtx.OptionalQuery

	tx       context.Context // of the open transaction, or nil
	reading  bool            // rows are open
	abortion string          // the error that aborted that transaction
}

// statement runs one query.
type statement interface {
	driver.StmtQueryContext
	driver.StmtExecContext
}

// bound puts a call's deadline on the socket. It also covers reading the call's rows.
func (c *conn) bound(ctx context.Context) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(limits.TransactionTime)
	}
	// The extra second lets a healthy server answer the cancel request. An
	// error means a closed socket, which the call itself reports.
	_ = c.socket.SetDeadline(deadline.Add(time.Second))
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.reading {
		return nil, errRowsOpen
	}
	c.bound(ctx)
	rows, err := c.query(ctx, query, args)
	c.note(err)
	if err != nil {
		return nil, err
	}
	c.reading = true
	return &openRows{pqRows: rows.(pqRows), conn: c, ownTransaction: c.needsTransaction(args)}, nil
}

func (c *conn) query(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.needsTransaction(args) {
		return c.queryInTransaction(ctx, query, args)
	}
	prepared, err := c.prepare(query, args)
	if err != nil {
		return nil, err
	}
	if prepared == nil {
		return c.Conn.QueryContext(c.unwatched(ctx), query, args)
	}
	defer c.cache.spend(time.Now())
	return prepared.QueryContext(c.unwatched(ctx), args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.reading {
		return nil, errRowsOpen
	}
	c.bound(ctx)
	result, err := c.exec(ctx, query, args)
	c.note(err)
	return result, err
}

func (c *conn) exec(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.needsTransaction(args) {
		return c.execInTransaction(ctx, query, args)
	}
	if c.unusual && isScript(ctx) {
		return c.execScript(ctx, query)
	}
	prepared, err := c.prepare(query, args)
	if err != nil {
		return nil, err
	}
	if prepared == nil {
		return c.Conn.ExecContext(c.unwatched(ctx), query, args)
	}
	defer c.cache.spend(time.Now())
	return prepared.ExecContext(c.unwatched(ctx), args)
}

// note learns from a statement's error. The server says only that a transaction
// is aborted, so note adds why, in case the caller has hidden that error.
func (c *conn) note(err error) {
	refusal, _ := errors.AsType[*pq.Error](err)
	switch {
	case refusal == nil:
		c.abortion = ""
	case !pgerr.Aborted(refusal):
		c.abortion = refusal.Error()
		if refusal.Code == pgerr.ReadOnlyTransaction {
			c.standby = true
		}
		c.suspectCache(refusal)
	case c.abortion != "":
		refusal.Message = "the transaction was aborted by " + c.abortion
	}
}

// unwatched spares a statement the goroutine with which lib/pq watches its
// context, if the transaction's goroutine watches the same one already.
func (c *conn) unwatched(ctx context.Context) context.Context {
	if c.tx != nil && ctx.Done() == c.tx.Done() {
		return context.Background()
	}
	return ctx
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	c.bound(ctx)
	return c.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, query)
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	return c.Conn.(driver.NamedValueChecker).CheckNamedValue(value)
}

func (c *conn) Ping(ctx context.Context) error {
	c.bound(ctx)
	return c.Conn.Ping(ctx)
}

// ResetSession replaces the last call's deadline, which may have passed while the connection was idle.
func (c *conn) ResetSession(ctx context.Context) error {
	c.bound(ctx)
	return c.Conn.ResetSession(ctx)
}

func (c *conn) IsValid() bool { return !c.standby && c.Conn.IsValid() }

func (c *conn) Close() error {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	return c.Conn.Close()
}
