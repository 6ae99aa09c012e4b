package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/pgtx"
)

// alone gives a statement on a pool what InTx would, and a second try if it was stale.
func alone(ctx context.Context, q Querier, run func(Querier) error) error {
	db, isPool := q.(*sql.DB)
	if !isPool {
		return run(q)
	}
	try := func() error {
		if hasUsualDefaults(db) && pgtx.Asked(ctx) == "" {
			return run(db)
		}
		return InTx(ctx, db, func(tx *sql.Tx) error { return run(tx) })
	}
	err := try()
	if pgerr.Stale(err) {
		return try()
	}
	return err
}

// hasUsualDefaults reports whether a connector has found that a statement needs no transaction around it.
func hasUsualDefaults(db *sql.DB) bool {
	if pgtx.IsPlain(db) {
		return true
	}
	own, ours := db.Driver().(ownDriver)
	return ours && db.Stats().OpenConnections > 0 && !own.connector.unusual.Load()
}

func exec(ctx context.Context, q Querier, query string, args []any) (sql.Result, error) {
	_, isPool := q.(*sql.DB)
	if isPool && len(args) == 0 {
		return q.ExecContext(context.WithValue(ctx, scriptKey{}, true), query)
	}
	var result sql.Result
	err := alone(ctx, q, func(q Querier) (err error) {
		result, err = q.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// A script is SQL without arguments, given to Exec on a pool. InTx cannot run it: it may
// have transactions of its own, or be a statement that allows none, such as CREATE DATABASE.
type scriptKey struct{}

func isScript(ctx context.Context) bool { return ctx.Value(scriptKey{}) != nil }

// execScript lifts the server's timeouts. Statements that are sent together share a transaction, and so its settings.
func (c *conn) execScript(ctx context.Context, script string) (driver.Result, error) {
	result, err := c.Conn.ExecContext(ctx, c.optional+pgtx.Usual+script, nil)
	if pgerr.InTransaction(err) && c.isOneStatement(script) {
		return c.Conn.ExecContext(ctx, script, nil)
	}
	return result, err
}

// isOneStatement asks the server, which prepares nothing longer. Of several statements,
// the first may have committed, and must not run twice.
func (c *conn) isOneStatement(script string) bool {
	tx, err := c.Conn.BeginTx(context.Background(), driver.TxOptions{}) // so that a pooler keeps to one session
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }()
	prepared, err := c.Prepare(script)
	if err != nil {
		return false
	}
	return prepared.Close() == nil
}
