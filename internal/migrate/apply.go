package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"slices"

	"example.com/bonuslab/internal/pgerr"
)

// apply runs a file and records it, in one transaction unless the file forbids that.
func (r run) apply(ctx context.Context, f file, hasNames bool) error {
	s, err := f.parse(ctx)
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
		if f.appliedIf != "" {
			if holds, err := f.holds(ctx, tx); err != nil {
				return err
			} else if !holds {
				return errors.New(`its "Applied if" is false after it has run, so every start would apply it again; correct that line`)
			}
		}
		_, err := tx.ExecContext(ctx, r.recording(f, hasNames))
		return err
	})
}

var beginsTransaction = regexp.MustCompile(`(?i)^\s*(BEGIN|START\s+TRANSACTION)\b`)

// oneByOne gives each statement a transaction of its own, if it allows one. The others get no lock
// timeout: CREATE INDEX CONCURRENTLY holds up no traffic, and giving up would leave an invalid index.
func (r run) oneByOne(ctx context.Context, conn *sql.Conn, statements []string) error {
	if own, ours := r.db.Driver().(Driver); ours && !own.Pooled() { // a pooler would pass the settings on to other clients
		if _, err := conn.ExecContext(ctx, `SET statement_timeout = 0; SET lock_timeout = 0; SET application_name = `+applicationName); err != nil {
			return err
		}
	}
	asWritten := slices.ContainsFunc(statements, beginsTransaction.MatchString)
	for _, statement := range statements {
		var err error
		if !asWritten {
			err = patiently(ctx, conn, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, statement)
				return err
			})
		}
		// The codes: it cannot run in a transaction; it commits by itself.
		if code := pgerr.Code(err); asWritten || code == "25001" || code == "2D000" {
			_, err = conn.ExecContext(ctx, statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// discard keeps a session's settings out of the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
