// Package sandbox makes the databases in which the explorer plays its schedules.
// It touches no other.
package sandbox

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

// Template is a migrated database, which is only ever copied.
type Template struct {
	Tables       []Table
	HasSequences bool
	Rows         []string // that the migrations have left, as text

	server    *embeddedpg.Server
	name      string
	superuser bool
	refresh   string // SQL that fills the materialized views again
}

// Table is one of the subject's tables, or one in the schema explore for the rule to read.
type Table struct {
	Name      string   `json:"name"` // as SQL writes it
	ShortName string   `json:"short_name"`
	Columns   []Column `json:"columns"`

	Root      string   `json:"root"`      // the table of which it is a partition, or else its own name
	Seed      string   `json:"seed"`      // the table that keeps its first rows, if it has any
	Referrers []string `json:"referrers"` // the tables that have a foreign key to it
	Hooks     []string `json:"hooks"`     // its triggers and rules, as ALTER TABLE names them
}

// IsExplorers says that the table is not the subject's.
func (t Table) IsExplorers() bool { return strings.HasPrefix(t.Name, "explore.") }

// Column is one of a table's.
type Column struct {
	Name     string `json:"name"`
	IsTime   bool   `json:"is_time"`
	Computed bool   `json:"computed"` // from other columns, so that no statement can set it

	// Generated says that it gets a serial number, the time or a random value by default, or refers to such a column.
	Generated bool `json:"generated"`

	// Refers is empty, unless the column is a foreign key by itself.
	Refers struct {
		Table  string `json:"table"`
		Column string `json:"column"`
	} `json:"refers"`
}

// Table returns the zero value for a name that it does not know.
func (t *Template) Table(name string) Table {
	if i := slices.IndexFunc(t.Tables, func(table Table) bool { return table.Name == name }); i >= 0 {
		return t.Tables[i]
	}
	return Table{}
}

//go:embed prepare.sql
var prepare string

// Migrate gets the new database both as a pool and as a URL.
type Migrate func(ctx context.Context, db *sql.DB, url string) error

// Prepare makes the template. Closing the server drops it, and its copies.
func Prepare(ctx context.Context, server *embeddedpg.Server, migrate Migrate) (*Template, error) {
	name, err := server.Create(ctx, "explore")
	if err != nil {
		return nil, fmt.Errorf("the explorer's role needs CREATEDB: %w", err)
	}
	t := &Template{server: server, name: name}
	err = t.use(ctx, func(db *sql.DB) error { return migrate(ctx, db, server.URL(name)) })
	if err != nil {
		return nil, fmt.Errorf("migrate: %w", err)
	}
	if err := t.use(ctx, func(db *sql.DB) error { return t.note(ctx, db) }); err != nil {
		return nil, fmt.Errorf("note the migrated tables: %w", err)
	}
	return t, nil
}

// use has sessions of its own each time, since a dump leaves its settings in them.
func (t *Template) use(ctx context.Context, do func(*sql.DB) error) error {
	db, err := postgres.OpenURL(ctx, t.server.URL(t.name))
	if err != nil {
		return err
	}
	defer t.awaitNobodyOn(t.name)
	defer db.Close()
	return do(db)
}

// awaitNobodyOn gives closed sessions a moment to end.
// CREATE and DROP DATABASE would wait for them too, but far longer.
func (t *Template) awaitNobodyOn(database string) {
	for range 50 {
		used, err := postgres.One[bool](context.Background(), t.server.Admin,
			`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = $1)`, database)
		if err != nil || !used {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (t *Template) note(ctx context.Context, db *sql.DB) error {
	if err := postgres.Exec(ctx, db, prepare); err != nil {
		return err
	}
	err := db.QueryRowContext(ctx, `
		SELECT current_setting('is_superuser')::boolean, EXISTS (TABLE explore.sequences),
			coalesce(string_agg(format('REFRESH MATERIALIZED VIEW %s;', oid::regclass), '' ORDER BY oid), '')
		FROM pg_class WHERE relkind = 'm' AND relispopulated`).Scan(&t.superuser, &t.HasSequences, &t.refresh)
	if err != nil {
		return err
	}
	err = postgres.Each(ctx, db, func(table *Table) { t.Tables = append(t.Tables, *table) },
		`SELECT to_json(t) FROM explore.tables t ORDER BY name`)
	if err != nil {
		return err
	}

	for _, table := range t.Tables {
		if table.Seed == "" {
			continue
		}
		rows, err := postgres.Select[string](ctx, db, `SELECT (seed.*)::text FROM `+table.Seed+` seed`)
		if err != nil {
			return err
		}
		t.Rows = append(t.Rows, rows...)
	}
	return nil
}

// Copy makes a database for one schedule at a time. The caller closes it.
func (t *Template) Copy(ctx context.Context) (*DB, error) {
	name, err := t.server.Clone(ctx, t.name)
	if err != nil {
		return nil, err
	}
	return open(t, name)
}
