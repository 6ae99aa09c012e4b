package postgres_test

import (
	"context"
	"database/sql"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func text(t *testing.T, db *sql.DB, query string) string {
	t.Helper()
	return Must(postgres.One[string](t.Context(), db, query))(t)
}

var notes = fstest.MapFS{"migrations/001_notes.sql": {Data: []byte("-- +goose Up\nCREATE TABLE notes (id int);")}}

// asRole makes a role that owns an empty database, and returns a URL without the password.
func asRole(t *testing.T, name, password string) (u *url.URL, admin *sql.DB) {
	u = Must(url.Parse(URL(t)))(t)
	admin = Open(t, u.String())
	Exec(t, admin, `CREATE ROLE `+name+` LOGIN PASSWORD '`+password+`'`)
	Exec(t, admin, `ALTER DATABASE `+u.Path[1:]+` OWNER TO `+name)
	u.User = url.User(name)
	return u, admin
}

func TestURLsAsHostsHandThemOut(t *testing.T) {
	u, _ := asRole(t, "host", `p^[a]@:s|#"`)
	const login = `postgres://host:p^[a]@:s|#"@`
	const keepalives = "&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5"
	rest := u.Path + "?sslmode=disable"
	for _, address := range []string{
		login + u.Host + rest,
		" POSTGRESQL://host:p%5E[a]%40:s|%23%22@" + u.Host + rest + "\r\n",
		login + u.Host + rest + "&channel_binding=prefer&gssencmode=disable",
		login + u.Host + rest + keepalives + "&tcp_user_timeout=9000",
		login + url.PathEscape(t.TempDir()) + "," + u.Host + rest, // nothing listens in the folder
	} {
		Equal(t, address, text(t, Open(t, address), `SELECT current_user`), "host")
	}
	for address, mend := range map[string]string{
		login + u.Host + rest + "&channel_binding=require": "cannot honour channel_binding; take it out",
		login + u.Host + rest + "&sslcrl=revoked.pem":      "cannot honour sslcrl",
		login + u.Host + rest + "&keepalives=yes":          "keepalives must be a whole number",
		login + u.Host + rest + "&schema=public":           `"schema" (42704); take it out`,
		login + u.Host + u.Path:                            "add sslmode=disable",
		"postgres://host:se/cret@" + u.Host + rest:         "write / as %2F",
		"postgres://host:se%cret@" + u.Host + rest:         "% as %25",
	} {
		_, err := postgres.OpenURL(t.Context(), address)
		Refused(t, err, mend)
		shown := strings.Contains(err.Error(), "cret") || strings.Contains(err.Error(), "p^")
		Equal(t, "the password is shown", shown, false)
	}
}

func TestTheURLWinsOverVariablesAndTheyFillInTheRest(t *testing.T) {
	u, _ := asRole(t, "filled", "from-a-variable")
	services := filepath.Join(t.TempDir(), ".pg_service.conf")
	const service = "[own]\ndbname=postgres\nuser=me\nport=1\napplication_name=served\n"
	Check(t, os.WriteFile(services, []byte(service), 0o600))
	for name, value := range map[string]string{
		"PGSERVICE":        "own",
		"PGSERVICEFILE":    services,
		"PGDATABASE":       "postgres",
		"PGHOSTADDR":       "nowhere",
		"PGGSSENCMODE":     "disable",
		"PGDATESTYLE":      "German",
		"PGCLIENTENCODING": "LATIN1",
		"PGSSLMODE":        "verify-full",
		"PGPASSWORD":       "from-a-variable",
	} {
		t.Setenv(name, value)
	}
	db := Open(t, u.String())
	Equal(t, "the database", text(t, db, `SELECT current_database()`), u.Path[1:])
	Equal(t, "the application", text(t, db, `SHOW application_name`), "served")
	Equal(t, "the variable afterwards", os.Getenv("PGSERVICE"), "own")
	t.Setenv("PGSERVICE", "unknown")
	Open(t, u.String())
	t.Setenv("PGCHANNELBINDING", "require")
	_, err := postgres.OpenURL(t.Context(), u.String())
	Refused(t, err, "$PGCHANNELBINDING")
}

func TestMigrationsNeverMakeASecondSetOfTables(t *testing.T) {
	u, admin := asRole(t, "app", "secret")
	u.User = url.UserPassword("app", "secret")
	migrate := func(more string) error {
		return postgres.Migrate(t.Context(), Open(t, u.String()+more), "notes", notes)
	}
	Check(t, migrate(""))
	Exec(t, admin, `CREATE SCHEMA AUTHORIZATION app`)
	Refused(t, migrate(""), "add search_path=public to the URL")
	Refused(t, migrate("&search_path=app,public"), `they are in the schema "public"`)
	Exec(t, admin, `ALTER ROLE app SET search_path = app`)
	Refused(t, migrate(""), `they are in the schema "public"`)
	Check(t, migrate("&search_path=public"))
	Equal(t, "tables", Number(t, admin, `SELECT count(*) FROM pg_tables WHERE tablename = 'notes'`), 1)
	Check(t, migrate("&search_path=app")) // a second service in one database, on purpose

	next := maps.Clone(notes)
	next["migrations/002_tags.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nCREATE TABLE tags (id int);")}
	for _, path := range []string{"public", "app,public"} {
		Check(t, postgres.Migrate(t.Context(), Open(t, u.String()+"&search_path="+path), "notes", next))
	}
	Equal(t, "both are upgraded", Number(t, admin, `SELECT count(*) FROM pg_tables WHERE tablename = 'tags'`), 2)
}

func TestADatabaseThatCannotHoldEveryMessageIsRefused(t *testing.T) {
	Exec(t, Server(t).Admin, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`)
	Refused(t, postgres.Migrate(t.Context(), Open(t, Server(t).URL("latin")), "notes", notes), "encoding is LATIN1")
}

func TestOurStatementsIgnoreTheServersDefaults(t *testing.T) {
	db := Open(t, URL(t)+"&default_transaction_isolation=serializable&statement_timeout=300&lock_timeout=1")
	const during = `
		SELECT current_setting('transaction_isolation') || ', ' || current_setting('lock_timeout') FROM pg_sleep(0.4)`
	Equal(t, "isolation, lock timeout", text(t, db, during), "read committed, 0")
	const afterwards = `SELECT current_setting('statement_timeout') || ', ' || current_setting('enable_seqscan')`
	var session string
	Check(t, db.QueryRow(afterwards).Scan(&session))
	Equal(t, "the session afterwards", session, "300ms, on")
}

func TestAStatementIsPreparedOnceAndAgainWhenItsColumnChanges(t *testing.T) {
	db := Open(t, URL(t))
	db.SetMaxOpenConns(1)
	Exec(t, db, `CREATE TABLE counts (n int)`)
	add := func(n int64) int64 {
		return Must(postgres.One[int64](t.Context(), db, `INSERT INTO counts VALUES ($1) RETURNING n`, n))(t)
	}
	add(1)
	add(2)
	Equal(t, "prepared statements", Number(t, db, `SELECT count(*) FROM pg_prepared_statements`), 1)
	Exec(t, db, `ALTER TABLE counts ALTER n TYPE bigint`)
	Equal(t, "a large one", add(1<<40), 1<<40)
	Exec(t, db, `ALTER TABLE counts ALTER n TYPE numeric`)
	Equal(t, "another", add(3), 3)
	Equal(t, "rows", Number(t, db, `SELECT count(*) FROM counts`), 4)
}

func TestADeadlineThatHasPassedDoesNotSpoilAnIdleConnection(t *testing.T) {
	db := Must(postgres.OpenURL(t.Context(), URL(t)))(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	Check(t, db.PingContext(ctx))
	deadline, _ := ctx.Deadline()
	Eventually(t, "the socket's deadline has passed", func() bool {
		return time.Since(deadline) > 1100*time.Millisecond
	})
	Check(t, db.Close())
}
