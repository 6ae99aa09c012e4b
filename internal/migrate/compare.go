package migrate

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/internal/pgerr"
)

// difference is how a database differs from the program.
type difference struct {
	pending []file
	newer   []Migration
	tables  map[string]versionTable
}

// compare only reads.
func (r run) compare(ctx context.Context) (d difference, err error) {
	var records []record
	err = r.read(ctx, func(tx *sql.Tx) (err error) {
		if d.tables, err = r.findTables(ctx, tx); err == nil {
			records, err = readRecords(ctx, tx, d.tables)
		}
		return err
	})
	if err != nil {
		return d, err
	}
	for _, stored := range records {
		if r.isNewer(stored) {
			d.newer = append(d.newer, stored.asNewer())
		}
	}
	for _, folder := range r.folders {
		for _, f := range folder.files {
			applied, err := r.isApplied(ctx, f, records)
			if err != nil {
				return d, fmt.Errorf("%s: %w", f.name, err)
			}
			if !applied {
				d.pending = append(d.pending, f)
			}
		}
	}
	return d, nil
}

// isNewer is true for a number above a folder's files, and for a later folder that this program lacks.
func (r run) isNewer(stored record) bool {
	for _, f := range r.folders {
		if f.table() == stored.Table {
			return stored.Version > f.files[len(f.files)-1].version
		}
	}
	return stored.PartOf == r.owner
}

func (stored record) asNewer() Migration {
	m := Migration{Name: stored.Name, State: Refused, Additive: stored.Additive}
	if m.Additive {
		m.State = Newer
	}
	if m.Name == "" {
		m.Name = fmt.Sprint(strings.TrimSuffix(stored.Table, tableSuffix), "/", stored.Version)
	}
	return m
}

func (r run) isApplied(ctx context.Context, f file, records []record) (applied bool, err error) {
	i := slices.IndexFunc(records, func(stored record) bool { return stored.Table == f.table() && stored.Version >= f.version })
	switch {
	case i < 0:
		return false, nil
	case records[i].Version > f.version:
		return false, fmt.Errorf("it is missing, but number %d has been applied; give it a higher number", records[i].Version)
	case f.appliedIf == "":
		return true, nil
	}
	err = r.read(ctx, func(tx *sql.Tx) (err error) {
		applied, err = f.holds(ctx, tx)
		return err
	})
	// The condition names a table, column, function or other object that is gone.
	if slices.Contains([]string{"42P01", "42703", "42883", "42704"}, pgerr.Code(err)) {
		return false, nil
	}
	return applied, err
}

// holds evaluates the file's "Applied if".
func (f file) holds(ctx context.Context, tx *sql.Tx) (holds bool, err error) {
	if err := tx.QueryRowContext(ctx, "SELECT ("+f.appliedIf+"\n) IS TRUE").Scan(&holds); err != nil {
		return false, fmt.Errorf(`its "Applied if": %w`, err)
	}
	return holds, nil
}
