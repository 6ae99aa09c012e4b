package postgres

import (
	"context"
	"database/sql"

	"example.com/bonuslab/internal/pgtx"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Beginner is a pool or a connection.
type Beginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
}

// InTx commits what work did, or rolls it back if work fails. Whatever the
// server's defaults are, each statement sees what was committed before it
// began, and only ctx cuts it short.
func InTx(ctx context.Context, db Beginner, work func(*sql.Tx) error) error {
	return pgtx.Run(ctx, db, "", work)
}

// InTxUntilNoDeadlock is InTx for work that locks many rows, which others lock in
// another order. If the server ends it to break a deadlock, work runs again.
func InTxUntilNoDeadlock(ctx context.Context, db Beginner, work func(*sql.Tx) error) error {
	for {
		err := InTx(ctx, db, work)
		if !Deadlocked(err) {
			return err
		}
	}
}

// Exec runs a statement whose only result is whether it failed.
func Exec(ctx context.Context, q Querier, query string, args ...any) error {
	_, err := exec(ctx, q, query, args)
	return err
}

// Changed runs a statement, and says whether it inserted, updated or deleted a row.
func Changed(ctx context.Context, q Querier, query string, args ...any) (bool, error) {
	result, err := exec(ctx, q, query, args)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	if err != nil {
		return false, err
	}
	return rows > 0, nil
}

// Each visits the rows of a query. If T is a struct, the columns fill its
// fields in order; otherwise the one column is the T. A time and an sql.Scanner,
// such as sql.NullString, take one column. A field that points to any other
// struct takes a column of JSON. Unexported fields are left alone if the
// exported ones take all the columns.
func Each[T any](ctx context.Context, q Querier, visit func(T), query string, args ...any) error {
	var row, empty T
	var targets []any
	return EachRow(ctx, q, func(rows *sql.Rows) error {
		if targets == nil {
			columns, err := rows.Columns()
			if err != nil {
				return err
			}
			targets = scanTargets(&row, len(columns))
		}
		row = empty // or a Scanner could write into a map that the last row still holds
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit(row)
		return nil
	}, query, args...)
}

// EachRow is Each for a caller that scans each row itself. An error from visit ends the query.
func EachRow(ctx context.Context, q Querier, visit func(*sql.Rows) error, query string, args ...any) error {
	return alone(ctx, q, func(q Querier) error {
		rows, err := q.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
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
