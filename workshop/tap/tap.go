// Package tap watches the SQL of a real connection, and can hold its commits.
package tap

import (
	"context"
	"database/sql/driver"
	"fmt"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/postgres"
)

// Statement is one query with its arguments.
type Statement struct {
	Query string
	Args  []driver.NamedValue
	Seam  string // the name that the service gave this step, if any
}

// Connector passes every call on to the real connector. A commit goes through
// Commit, which sees the transaction's statements and makes the real commit.
type Connector struct {
	driver.Connector
	Commit func(statements []Statement, commit func() error) error

	// Look, unless nil, comes before Commit. With ask it can read one value inside
	// the transaction. The function that it returns is called if the commit succeeds.
	Look func(statements []Statement, ask func(query string) (string, error)) (committed func())
}

// Connect opens a tapped connection.
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: inner.(postgres.Conn), tap: c}, nil
}

type conn struct {
	postgres.Conn
	tap Connector
	tx  *tx
}

type tx struct {
	driver.Tx
	conn       *conn
	statements []Statement
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	inner, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.tx = &tx{Tx: inner, conn: c}
	return c.tx, nil
}

func (c *conn) note(ctx context.Context, query string, args []driver.NamedValue) {
	if c.tx != nil {
		c.tx.statements = append(c.tx.statements, Statement{Query: query, Args: args, Seam: string(seam.Of(ctx))})
	}
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.note(ctx, query, args)
	return c.Conn.QueryContext(ctx, query, args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.note(ctx, query, args)
	return c.Conn.ExecContext(ctx, query, args)
}

func (t *tx) Commit() error {
	t.conn.tx = nil
	committed := func() {}
	if look := t.conn.tap.Look; look != nil {
		committed = look(t.statements, t.conn.ask)
	}
	return t.conn.tap.Commit(t.statements, func() error {
		if err := t.Tx.Commit(); err != nil {
			return err
		}
		committed()
		return nil
	})
}

func (c *conn) ask(query string) (string, error) {
	rows, err := c.Conn.QueryContext(context.Background(), query, nil)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	return fmt.Sprintf("%s", row[0]), err
}

func (t *tx) Rollback() error {
	t.conn.tx = nil
	return t.Tx.Rollback()
}
