// Package postgres connects, queries and migrates.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/internal/pgurl"
	"example.com/bonuslab/shared/limits"
)

// Conn is all that database/sql uses of a lib/pq connection. A connector that
// wraps another embeds it.
type Conn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.QueryerContext
	driver.ExecerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// Connector returns a connector whose calls end even if the server freezes:
// at their context's deadline, or after limits.TransactionTime. The address
// may be that of a pooler, such as PgBouncer.
func Connector(address string) (driver.Connector, error) { return newConnector(address) }

func newConnector(address string) (*connector, error) {
	config, err := pgurl.Read(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, limits.ConnectTime)
	if len(config.Multi) > 0 { // of several hosts, the writer
		config.TargetSessionAttrs = cmp.Or(config.TargetSessionAttrs, pq.TargetSessionAttrsReadWrite)
	}
	config.Runtime["TimeZone"] = "UTC" // one of the few settings that a pooler passes on
	return &connector{config: config}, nil
}

// Open returns a pool that has reached its database once.
func Open(ctx context.Context, connector driver.Connector) (*sql.DB, error) {
	db := Pool(connector)
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect: %w", err), db.Close())
	}
	return db, nil
}

// Pool returns a pool that connects when it is first used.
func Pool(connector driver.Connector) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(limits.Connections)
	db.SetMaxIdleConns(limits.Connections)
	db.SetConnMaxIdleTime(time.Minute)
	db.SetConnMaxLifetime(limits.ConnectionLife)
	return db
}

// OpenURL is Open with the usual connector.
func OpenURL(ctx context.Context, address string) (*sql.DB, error) {
	connector, err := Connector(address)
	if err != nil {
		return nil, err
	}
	return Open(ctx, connector)
}

type connector struct {
	config pgurl.Config
	// schemaChanges rises when a prepared statement may no longer fit its tables.
	schemaChanges atomic.Int64
	// unusual is set once a connection has met a pooler, a timeout or another isolation level than PostgreSQL's own.
	unusual atomic.Bool
	// pooled is set once a connection has met a pooler.
	pooled     atomic.Bool
	migrations migrate.Policy
}

// ownDriver leads from a pool to its connector, also through one that wraps it.
type ownDriver struct {
	*pq.Driver
	connector *connector
}

func (c *connector) Driver() driver.Driver { return ownDriver{&pq.Driver{}, c} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.connect(ctx)
	if err != nil {
		return nil, connectError{err}
	}
	return opened, nil
}

func (c *connector) connect(ctx context.Context) (*conn, error) {
	inner, err := pq.NewConnectorConfig(c.config.Config)
	if err != nil {
		return nil, err
	}
	dialer := &keepingDialer{Dialer: c.config.Dialer}
	inner.Dialer(dialer)
	raw, err := inner.Connect(ctx)
	if err != nil {
		return nil, err
	}
	dialer.connected = true
	opened := &conn{Conn: raw.(Conn), socket: dialer.socket, connector: c}
	if err := opened.askWhoAnswers(ctx); err != nil {
		_ = opened.Close()
		return nil, err
	}
	return opened, nil
}

// askWhoAnswers finds out what is at the other end, and with which defaults. A
// pooler greets with a process id of its own making, which lib/pq keeps private.
func (c *conn) askWhoAnswers(ctx context.Context) error {
	c.bound(ctx)
	rows, err := c.Conn.QueryContext(ctx, `
		SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean,
		       (current_setting('transaction_isolation'), current_setting('statement_timeout'), current_setting('lock_timeout')) = ('read committed', '0', '0')`, nil)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 3)
	if err := errors.Join(rows.Next(row), rows.Close()); err != nil {
		return err
	}
	greeted := reflect.ValueOf(c.Conn).Elem().FieldByName("pid")
	c.pooled, c.standby = !greeted.CanInt() || row[0] != greeted.Int(), row[1] == true
	c.connector.pooled.CompareAndSwap(false, c.pooled)
	c.connector.unusual.CompareAndSwap(false, c.pooled || row[2] != true)
	return nil
}

// keepingDialer keeps the socket of a connection. Later dials only carry
// cancel requests.
type keepingDialer struct {
	net.Dialer
	socket    net.Conn
	connected bool
}

// DialTimeout is never called, since lib/pq prefers DialContext.
func (d *keepingDialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}

func (d *keepingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := d.Dialer.DialContext(ctx, network, address)
	if !d.connected {
		d.socket = socket
	}
	return socket, err
}
