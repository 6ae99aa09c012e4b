package sandbox

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"example.com/bonuslab/shared/postgres"
)

// DB is a copy of the template.
type DB struct {
	Pool *sql.DB // for reading the outcome of a schedule

	template *Template
	name     string
	own      *sql.DB // one connection, whose changes no table reports
	resets   int

	mu      sync.Mutex
	touched map[string]bool // the tables that may have changed since the last reset
}

func open(t *Template, name string) (*DB, error) {
	address := t.server.URL(name)
	pool, poolErr := poolOf("rule", address)
	own, ownErr := poolOf("reset", address)
	if err := errors.Join(poolErr, ownErr); err != nil {
		return nil, err
	}
	own.SetMaxOpenConns(1)
	return &DB{Pool: pool, template: t, name: name, own: own, touched: map[string]bool{}}, nil
}

// poolOf opens sessions that tell the triggers of prepare.sql whose they are.
func poolOf(session, address string) (*sql.DB, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	query.Set("explore.session", session)
	query.Set("synchronous_commit", "off")
	query.Set("jit", "off")
	u.RawQuery = query.Encode()
	connector, err := postgres.Connector(u.String())
	if err != nil {
		return nil, err
	}
	return postgres.Pool(connector), nil
}

// Close ends the connections.
func (d *DB) Close() {
	_ = d.own.Close()
	_ = d.Pool.Close()
	d.template.awaitNobodyOn(d.name)
}

// URL leads straight to the database.
func (d *DB) URL() string { return d.template.server.URL(d.name) }

// Settings are those of a process's sessions. Nothing there may depend on timing.
// So the explorer ends deadlocks itself, and no timeout applies.
func (d *DB) Settings() map[string]string {
	settings := map[string]string{
		"explore.session":                     "process",
		"TimeZone":                            "UTC",
		"synchronous_commit":                  "off",
		"jit":                                 "off",
		"statement_timeout":                   "0",
		"lock_timeout":                        "0",
		"idle_in_transaction_session_timeout": "0",
	}
	if d.template.superuser { // for any other role, the explorer is still the first to find a deadlock
		settings["deadlock_timeout"] = "1h"
		settings["log_min_messages"] = "fatal"
	}
	return settings
}

// Touch notes that a table may have changed.
func (d *DB) Touch(table string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.touched[table] = true
}

// Touched names the tables that may have changed since the last reset, in order.
func (d *DB) Touched() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.touched))
}

// FindOtherChanges touches what has changed through no process. It names
// a table that was changed by a stranger: a session that the explorer has not opened.
func (d *DB) FindOtherChanges(ctx context.Context) (byStranger string, err error) {
	type change struct {
		Table      string
		ByStranger bool
	}
	note := func(c change) {
		d.Touch(c.Table)
		if c.ByStranger {
			byStranger = c.Table
		}
	}
	err = postgres.Each(ctx, d.own, note, `DELETE FROM explore.changed WHERE $1 RETURNING name, by_stranger`, true)
	return byStranger, err
}

// NewTables are those that have been made since the migrations, and such sequences. Reset would leave their rows.
func (d *DB) NewTables(ctx context.Context) ([]string, error) {
	return postgres.Select[string](ctx, d.own, `
		SELECT oid::regclass::text FROM pg_class
		WHERE relkind IN ('r', 'S') AND relpersistence <> 't' AND oid NOT IN (TABLE explore.known)
		ORDER BY relkind DESC, 1`)
}

// Blockers says, for each of the sessions that waits for a lock, which sessions it waits for.
func (d *DB) Blockers(ctx context.Context, pids []int64) (map[int64][]int64, error) {
	type wait struct{ Waiter, Holder int64 }
	blockers := map[int64][]int64{}
	add := func(w wait) { blockers[w.Waiter] = append(blockers[w.Waiter], w.Holder) }
	err := postgres.Each(ctx, d.own, add,
		`SELECT pid, unnest(pg_blocking_pids(pid)) FROM unnest($1::int[]) AS pid`, postgres.List(pids))
	return blockers, err
}

// Cancel interrupts a session's statement.
func (d *DB) Cancel(ctx context.Context, pid int64) error {
	return postgres.Exec(ctx, d.own, `SELECT pg_cancel_backend($1)`, pid)
}

// Terminate ends a session, whatever it is doing.
func (d *DB) Terminate(pid int64) {
	// If this fails, dropping the database ends it.
	_ = postgres.Exec(context.Background(), d.own, `SELECT pg_terminate_backend($1, 5000)`, pid)
}
