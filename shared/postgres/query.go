package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/lib/pq"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// InTx commits what work did, or rolls it back if work fails.
func InTx(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Exec runs a statement whose only result is whether it failed.
func Exec(ctx context.Context, q Querier, query string, args ...any) error {
	_, err := q.ExecContext(ctx, query, args...)
	return err
}

// Each visits the rows of a query. If T is a struct, the columns fill its
// fields in order; otherwise the one column is the T.
func Each[T any](ctx context.Context, q Querier, visit func(T), query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var row T
	targets := fields(reflect.ValueOf(&row).Elem())
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit(row)
	}
	return rows.Err()
}

// Select returns all rows of a query, read as by Each. The slice is never nil.
func Select[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	all := []T{}
	err := Each(ctx, q, func(row T) { all = append(all, row) }, query, args...)
	return all, err
}

// One returns the first row of a query, or sql.ErrNoRows.
func One[T any](ctx context.Context, q Querier, query string, args ...any) (first T, err error) {
	all, err := Select[T](ctx, q, query, args...)
	if err != nil {
		return first, err
	}
	if len(all) == 0 {
		return first, sql.ErrNoRows
	}
	return all[0], nil
}

func fields(value reflect.Value) []any {
	if value.Kind() != reflect.Struct || value.Type() == reflect.TypeFor[time.Time]() {
		return []any{value.Addr().Interface()}
	}
	var all []any
	for i := range value.NumField() {
		all = append(all, fields(value.Field(i))...)
	}
	return all
}

// Array takes one value from each item, as an array parameter for unnest.
func Array[T any, V string | int64 | bool | []byte](items []T, value func(T) V) driver.Valuer {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return pq.Array(values)
}

// Transient reports whether an error speaks of the database or the way to it,
// and so says nothing about the data that was being written.
func Transient(err error) bool {
	if refusal, ok := errors.AsType[*pq.Error](err); ok {
		// Classes: connection, transaction state, login, missing database, deadlock,
		// resources, shutdown or timeout, system. Codes: lock timeout, privilege.
		return slices.Contains([]string{"08", "25", "28", "3D", "40", "53", "57", "58"}, string(refusal.Code.Class())) ||
			refusal.Code == "55P03" || refusal.Code == "42501"
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc(
		[]error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, context.Canceled, io.EOF, io.ErrUnexpectedEOF},
		func(target error) bool { return errors.Is(err, target) })
}
