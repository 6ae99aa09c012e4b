// Package pgtest gives each test its own databases on a real PostgreSQL, which a package's tests share:
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
//	func TestANewDatabaseIsEmpty(t *testing.T) {
//		db := pgtest.Open(t, pgtest.URL(t))
//		pgtest.Equal(t, "tables", pgtest.Number(t, db, `SELECT count(*) FROM pg_stat_user_tables`), 0)
//	}
//
// [Check], [Must], [Equal], [Contains], [Refused] and [Eventually] each end the test when they fail.
package pgtest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

var (
	started *embeddedpg.Server
	start   = sync.OnceValue(func() (err error) {
		started, err = embeddedpg.Start(context.Background(), embeddedpg.Options{})
		return err
	})
)

// Main runs a package's tests, stops the server, and fails if a goroutine is left.
func Main(m *testing.M) {
	code := m.Run()
	if err := finish(code == 0); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func finish(passed bool) error {
	if started != nil {
		if err := started.Close(); err != nil {
			return err
		}
	}
	if !passed {
		return nil // a test that fails may leave goroutines, which would only bury its message
	}
	return goleak.Find()
}

// Server is the PostgreSQL that a package's tests share. It starts on first use.
func Server(t testing.TB) *embeddedpg.Server {
	t.Helper()
	Check(t, start())
	return started
}

// URL creates an empty database.
func URL(t testing.TB) string {
	t.Helper()
	server := Server(t)
	return server.URL(Must(server.Create(t.Context(), "test"))(t))
}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *sql.DB {
	t.Helper()
	db := Must(postgres.OpenURL(t.Context(), url))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs SQL that must succeed.
func Exec(t testing.TB, db *sql.DB, query string) {
	t.Helper()
	Check(t, postgres.Exec(t.Context(), db, query))
}

// Number runs a query that gives one number.
func Number(t testing.TB, db *sql.DB, query string) int64 {
	t.Helper()
	return Must(postgres.One[int64](t.Context(), db, query))(t)
}
