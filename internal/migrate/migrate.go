// Package migrate compares a program's migrations with a database, and applies
// those that are pending. The files, the version tables and the lock are goose's.
package migrate

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/limits"
)

// Migration is one that was applied just now, or in which the program and the database differ.
type Migration struct {
	Name     string `json:"name"` // such as ledger/002_queue.sql
	State    State  `json:"state"`
	Additive bool   `json:"additive"` // it says that older programs may run on it
}

// State says what became of a migration.
type State string

const (
	Pending State = "pending"
	Applied State = "applied"
	Newer   State = "newer"   // a newer program applied it, and this one may run on it
	Refused State = "refused" // a newer program applied it, and this one must not
)

// run is the migration of one owner's tables.
type run struct {
	Policy
	db     *sql.DB
	owner  string
	folder fs.FS
	files  []file
}

// Run does what the pool's Policy says with the files in the folder "migrations".
func Run(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	ctx, cancel := context.WithTimeout(ctx, limits.MigrationTime)
	defer cancel()

	folder, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	r := run{Policy: policyOf(db), db: db, owner: owner, folder: folder}
	r.files, err = r.readFiles()
	if err != nil {
		return err
	}
	found, err := r.compare(ctx)
	if err != nil {
		return err
	}

	for _, m := range found.newer {
		r.Report(m)
	}
	if r.Mode == Check {
		for _, f := range found.pending {
			r.report(f, Pending)
		}
		return nil
	}
	if err := Refusal(found.newer); err != nil {
		return err
	}
	if len(found.pending) == 0 {
		return nil
	}
	if r.Mode == Require {
		return lacking(found.pending)
	}
	return r.inTurn(ctx, func() error { return r.applyPending(ctx) })
}

func (r run) report(f file, state State) {
	r.Report(Migration{Name: f.name, State: state, Additive: f.additive})
}

func lacking(pending []file) error {
	var names []string
	for _, f := range pending {
		names = append(names, f.name)
	}
	return fmt.Errorf("the database lacks %s, and --no-migrate is set; "+
		"first run the migrate command, as the role that owns the tables", strings.Join(names, ", "))
}

// applyPending compares again, because another copy may have had its turn first.
func (r run) applyPending(ctx context.Context) error {
	found, err := r.compare(ctx)
	if err != nil {
		return err
	}
	if err := Refusal(found.newer); err != nil {
		return err
	}
	for _, f := range found.pending {
		stopWatching := r.watch(ctx, f)
		err := r.apply(ctx, f)
		awaited := stopWatching()
		switch {
		case err == nil:
			r.report(f, Applied)
		case ctx.Err() != nil && awaited != "":
			return fmt.Errorf("%s: gave up after waiting for %s; end that transaction, and migrate again: %w",
				f.name, awaited, ctx.Err())
		case pgerr.Code(err) == "42501": // insufficient privilege
			return fmt.Errorf("%s: %w; run the migrate command as the role that owns the tables", f.name, err)
		default:
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// Refusal is the error for those of the migrations that are refused, or nil.
func Refusal(all []Migration) error {
	var names []string
	for _, m := range all {
		if m.State == Refused {
			names = append(names, m.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the database has newer migrations that do not say that older programs may run on them: %s; "+
		"run a release that has them, or restore a backup from before them into an empty database",
		strings.Join(names, ", "))
}
