package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"regexp"
	"slices"

	"example.com/bonuslab/internal/pgerr"
)

// apply runs a file and records it, in one transaction unless the file forbids that.
func (r run) apply(ctx context.Context, f file) error {
	s, err := r.parse(ctx, f)
	if err != nil {
		return err
	}
	conn, err := r.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !s.inTransaction {
		defer discard(conn)
		if err := r.oneByOne(ctx, conn, s.statements); err != nil {
			return err
		}
		s.statements = nil
	}
	return patiently(ctx, conn, func(tx *sql.Tx) error {
		for _, statement := range s.statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, r.recording(f))
		return err
	})
}

var beginsTransaction = regexp.MustCompile(`(?i)^\s*(BEGIN|START\s+TRANSACTION)\b`)

// oneByOne gives each statement a transaction of its own, if it allows one. The others get no lock
// timeout: CREATE INDEX CONCURRENTLY holds up no traffic, and giving up would leave an invalid index.
func (r run) oneByOne(ctx context.Context, conn *sql.Conn, statements []string) error {
	if err := r.liftTimeouts(ctx, conn); err != nil {
		return err
	}
	execute := executeAlone
	if slices.ContainsFunc(statements, beginsTransaction.MatchString) {
		execute = executeAsWritten
	}
	for _, statement := range statements {
		if err := execute(ctx, conn, statement); err != nil {
			return err
		}
	}
	return nil
}

// liftTimeouts leaves a pooled session alone: a pooler would pass the settings on to other clients.
func (r run) liftTimeouts(ctx context.Context, conn *sql.Conn) error {
	own, ours := r.db.Driver().(Driver)
	if !ours || own.Pooled() {
		return nil
	}
	return executeAsWritten(ctx, conn,
		`SET statement_timeout = 0; SET lock_timeout = 0; SET application_name = `+applicationName)
}

func executeAlone(ctx context.Context, conn *sql.Conn, statement string) error {
	err := patiently(ctx, conn, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement)
		return err
	})
	switch pgerr.Code(err) {
	case "25001", "2D000": // it cannot run in a transaction; it commits by itself
		return executeAsWritten(ctx, conn, statement)
	default:
		return err
	}
}

func executeAsWritten(ctx context.Context, conn *sql.Conn, statement string) error {
	_, err := conn.ExecContext(ctx, statement)
	return err
}

// discard keeps a session's settings out of the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
