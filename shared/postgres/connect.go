// Package postgres connects, queries and migrates, on top of database/sql.
//
// [OpenURL] returns a pool whose calls end even if the server freezes, and [InTx] runs a transaction on it.
// For a statement, choose by what you want back: nothing from [Exec], whether a row has changed from [Changed],
// one row from [One], and all from [Select]. [Migrate] applies a folder of goose files.
package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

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
func Connector(address string) (driver.Connector, error) {
	own, err := newConnector(address)
	if err != nil {
		return nil, err
	}
	return own, nil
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
