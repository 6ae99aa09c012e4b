// Package sandbox makes the databases in which the explorer plays its schedules.
// It touches no other.
package sandbox

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

// Template is a migrated database, which is only ever copied.
type Template struct {
	Tables []Table

	server *embeddedpg.Server
	name   string
}

// Table is one of the subject's tables, or explore.published or explore.calls.
type Table struct {
	Name      string   `json:"name"` // as SQL writes it
	ShortName string   `json:"short_name"`
	Columns   []Column `json:"columns"`
}

// Column is one of a table's.
type Column struct {
	Name   string `json:"name"`
	IsTime bool   `json:"is_time"`

	// Generated says that it gets a serial number, the time or a random value by default, or refers to such a column.
	Generated bool `json:"generated"`

	// Refers is empty, unless the column is a foreign key by itself.
	Refers struct {
		Table  string `json:"table"`
		Column string `json:"column"`
	} `json:"refers"`
}

//go:embed prepare.sql
var prepare string

var errNoSuperuser = errors.New("the explorer needs a superuser, to reset tables without firing their triggers")

// Prepare makes the template. Closing the server drops it, and its copies.
func Prepare(
	ctx context.Context, server *embeddedpg.Server, migrate func(context.Context, *sql.DB) error,
) (*Template, error) {
	super, err := postgres.One[bool](ctx, server.Admin, `SELECT current_setting('is_superuser')::boolean`)
	if err != nil || !super {
		return nil, errors.Join(errNoSuperuser, err)
	}

	name, err := server.Create(ctx, "explore")
	if err != nil {
		return nil, err
	}
	db, err := postgres.OpenURL(ctx, server.URL(name))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := migrate(ctx, db); err != nil {
		return nil, fmt.Errorf("migrate: %w", err)
	}
	if err := postgres.Exec(ctx, db, prepare); err != nil {
		return nil, fmt.Errorf("note the migrated tables: %w", err)
	}

	t := &Template{server: server, name: name}
	err = postgres.Each(ctx, db, func(table *Table) { t.Tables = append(t.Tables, *table) },
		`SELECT to_json(t) FROM explore.tables t ORDER BY name`)
	return t, err
}

// settings are those of every copy. Nothing there may depend on timing.
// So the explorer ends deadlocks itself, and no timeout applies.
var settings = []string{
	`synchronous_commit = off`,
	`deadlock_timeout = '1h'`,
	`jit = off`,
	`log_min_messages = fatal`,
	`statement_timeout = 0`,
	`lock_timeout = 0`,
	`idle_in_transaction_session_timeout = 0`,
}

// Copy makes a database for one schedule at a time. The caller closes it.
func (t *Template) Copy(ctx context.Context) (*DB, error) {
	name, err := t.server.Clone(ctx, t.name)
	if err != nil {
		return nil, err
	}
	statements := ""
	for _, setting := range settings {
		statements += `ALTER DATABASE "` + name + `" SET ` + setting + `;`
	}
	if err := postgres.Exec(ctx, t.server.Admin, statements); err != nil {
		return nil, err
	}
	return open(t.server.URL(name))
}
