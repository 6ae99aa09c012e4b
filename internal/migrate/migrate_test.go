package migrate_test

import (
	"context"
	"database/sql"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/internal/migrate"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestMain(m *testing.M) { Main(m) }

const (
	additive = "-- Older programs may run on this.\n"
	notes    = "CREATE TABLE notes (id int);"
	addTitle = "ALTER TABLE notes ADD title text;"
)

// program is a release's migrations: each file's SQL by its name, such as 001_notes.
type program map[string]string

// process is a program with a pool of its own.
type process struct {
	db    *sql.DB
	files fstest.MapFS

	mutex  sync.Mutex
	logged strings.Builder
	report []string
}

func (p program) start(t *testing.T, url string, mode migrate.Mode) *process {
	started := &process{files: fstest.MapFS{}}
	for name, text := range p {
		started.files["migrations/"+name+".sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + text)}
	}
	connector := Must(postgres.Connector(url))(t)
	migrate.SetPolicy(connector, migrate.Policy{
		Mode: mode,
		Log:  slog.New(slog.NewTextHandler(started, nil)),
		Report: func(m migrate.Migration) {
			started.report = append(started.report, m.Name+" "+string(m.State))
		},
	})
	started.db = postgres.Pool(connector)
	t.Cleanup(func() { _ = started.db.Close() })
	return started
}

func (p *process) migrate(ctx context.Context) error {
	return postgres.Migrate(ctx, p.db, "app", p.files)
}

func (p *process) Write(line []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.logged.Write(line)
}

func (p *process) hasLogged(part string) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return strings.Contains(p.logged.String(), part)
}

// reports runs the program, which must succeed.
func (p program) reports(t *testing.T, url string, mode migrate.Mode, want ...string) {
	t.Helper()
	started := p.start(t, url, mode)
	Check(t, started.migrate(t.Context()))
	Equal(t, "the report", started.report, want)
}

func (p program) fails(t *testing.T, url string, mode migrate.Mode, cause string) {
	t.Helper()
	Refused(t, p.start(t, url, mode).migrate(t.Context()), cause)
}

func TestOnlyApplyChangesTheDatabase(t *testing.T) {
	t.Parallel()
	url, app := URL(t), program{"001_notes": notes, "002_tags": "CREATE TABLE tags (id int);"}
	app.reports(t, url, migrate.Check, "app/001_notes.sql pending", "app/002_tags.sql pending")
	app.fails(t, url, migrate.Require,
		"lacks app/001_notes.sql, app/002_tags.sql, and --no-migrate is set; first run the migrate command")
	Equal(t, "tables", Number(t, Open(t, url), `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`), 0)

	app.reports(t, url, migrate.Apply, "app/001_notes.sql applied", "app/002_tags.sql applied")
	for _, mode := range []migrate.Mode{migrate.Check, migrate.Require, migrate.Apply} {
		app.reports(t, url, mode)
	}
}

func TestAnOlderProgramRunsOnlyOnAdditiveMigrations(t *testing.T) {
	t.Parallel()
	const name = "app/002_title.sql"
	older := program{"001_notes": notes}

	url := URL(t)
	newer := program{"001_notes": notes, "002_title": additive + addTitle}
	newer.reports(t, url, migrate.Apply, "app/001_notes.sql applied", name+" applied")
	older.reports(t, url, migrate.Apply, name+" newer")
	older.reports(t, url, migrate.Require, name+" newer")

	url = URL(t)
	newer = program{"001_notes": notes, "002_title": addTitle}
	newer.reports(t, url, migrate.Apply, "app/001_notes.sql applied", name+" applied")
	older.reports(t, url, migrate.Check, name+" refused")
	older.fails(t, url, migrate.Apply, "may run on them: "+name+";")
	older.fails(t, url, migrate.Require, "may run on them: "+name+";")
}

func TestAnAdditiveMigrationDoesNotHideAnEarlierOne(t *testing.T) {
	t.Parallel()
	url := URL(t)
	newer := program{"001_notes": notes, "002_title": addTitle, "003_tags": additive + "CREATE TABLE tags ();"}
	Check(t, newer.start(t, url, migrate.Apply).migrate(t.Context()))
	program{"001_notes": notes}.fails(t, url, migrate.Apply, "may run on them: app/002_title.sql;")
	program{"001_notes": notes, "002_title": addTitle}.reports(t, url, migrate.Apply, "app/003_tags.sql newer")
}

func TestABadMigrationLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	url := URL(t)
	app := program{"001_notes": notes, "003_other": "SELECT;"}
	app.reports(t, url, migrate.Apply, "app/001_notes.sql applied", "app/003_other.sql applied")

	app["002_title"] = addTitle
	app.fails(t, url, migrate.Apply, "app/002_title.sql: it is missing, but number 3")
	delete(app, "002_title")

	app["004_title"] = addTitle + "\nSELECT 1/0;"
	app.fails(t, url, migrate.Apply, "app/004_title.sql: pq: division by zero")
	app["004_title"] = addTitle
	app.reports(t, url, migrate.Apply, "app/004_title.sql applied")
}

func TestCopiesThatStartTogetherTakeTurns(t *testing.T) {
	t.Parallel()
	url := URL(t)
	app := program{
		"001_notes": notes,
		"002_index": "-- +goose NO TRANSACTION\nCREATE INDEX CONCURRENTLY ON notes (id);\nINSERT INTO notes VALUES (1);",
	}
	var copies errgroup.Group
	for range 4 {
		started := app.start(t, url, migrate.Apply)
		copies.Go(func() error { return started.migrate(t.Context()) })
	}
	Check(t, copies.Wait())
	db := Open(t, url)
	Equal(t, "notes", Number(t, db, `SELECT count(*) FROM notes`), 1)
	Equal(t, "indexes",
		Number(t, db, `SELECT count(*) FROM pg_index WHERE indrelid = 'notes'::regclass AND indisvalid`), 1)
}

func TestATableThatAnotherReplicaHasJustMadeIsNoSecondSet(t *testing.T) {
	t.Parallel()
	other := program{"001_notes": notes}.start(t, URL(t), migrate.Apply)
	Check(t, other.migrate(t.Context()))

	Check(t, postgres.InTx(t.Context(), other.db, func(tx *sql.Tx) error {
		return migrate.CheckOtherSchemas(t.Context(), tx, "app", "public")
	}))
}
