// Package postgres connects, queries and migrates.
package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/lib/pq"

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
// at their context's deadline, or after limits.TransactionTime.
func Connector(address string) (driver.Connector, error) {
	// A parse error quotes the URL, password and all, so it is not passed on.
	if u, err := url.Parse(address); err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") {
		return nil, errors.New("not a URL of the form postgres://user:password@host:port/database")
	}
	config, err := pq.NewConfig(address)
	if err != nil {
		return nil, err
	}
	config.BinaryParameters = true // bytes travel as they are; see List
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = limits.ConnectTime
	}
	if config.Runtime == nil {
		config.Runtime = map[string]string{}
	}
	frozen := strconv.FormatInt(limits.IdleInTransaction.Milliseconds(), 10)
	config.Runtime["idle_in_transaction_session_timeout"] = frozen
	config.Runtime["tcp_user_timeout"] = frozen // a client that froze half-way through a result
	// A prepared plan that was made for a small table must still be good for a large one.
	config.Runtime["enable_seqscan"] = "off"
	config.Runtime["jit"] = "off"
	config.Runtime["TimeZone"] = "UTC"
	return connector{config}, nil
}

// Open returns a pool that has reached its database once.
func Open(ctx context.Context, connector driver.Connector) (*sql.DB, error) {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(limits.Connections)
	db.SetMaxIdleConns(limits.Connections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect: %w", err), db.Close())
	}
	return db, nil
}

// OpenURL is Open with the usual connector.
func OpenURL(ctx context.Context, address string) (*sql.DB, error) {
	connector, err := Connector(address)
	if err != nil {
		return nil, err
	}
	return Open(ctx, connector)
}

type connector struct{ config pq.Config }

func (connector) Driver() driver.Driver { return &pq.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := pq.NewConnectorConfig(c.config)
	if err != nil {
		return nil, err
	}
	dialer := &keepingDialer{}
	inner.Dialer(dialer)
	opened, err := inner.Connect(ctx)
	if err != nil {
		return nil, err
	}
	dialer.connected = true
	return &conn{Conn: opened.(Conn), socket: dialer.socket, statements: map[string]prepared{}}, nil
}

// keepingDialer keeps the socket of a connection. Later dials only carry
// cancel requests.
type keepingDialer struct {
	socket    net.Conn
	connected bool
}

func (d *keepingDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, limits.ConnectTime)
}

func (d *keepingDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	socket, err := net.DialTimeout(network, address, timeout)
	if !d.connected {
		d.socket = socket
	}
	return socket, err
}
