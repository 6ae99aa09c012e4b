// Package migrate compares a program's migrations with a database, and applies
// those that are pending. The files, the version tables and the lock are
// goose's, so older programs, which leave all this to goose, work beside it.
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
	Name     string `json:"name"` // such as ledger_queue/001_queue.sql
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

// Run does what the pool's Policy says with the files in "migrations", and in FOLDER/migrations for each later folder.
func Run(ctx context.Context, db *sql.DB, owner string, files fs.FS, later []string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, limits.MigrationTime)
	defer cancel()
	r := run{db: db, owner: owner, Policy: policyOf(db)}
	if r.folders, err = readFolders(db, owner, files, later); err != nil {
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
			r.Report(Migration{f.name, Pending, f.additive})
		}
		return nil
	}
	if err := Refusal(found.newer); err != nil || len(found.pending) == 0 {
		return err
	}
	if r.Mode == Require {
		var names []string
		for _, f := range found.pending {
			names = append(names, f.name)
		}
		return fmt.Errorf("the database lacks %s, and --no-migrate is set; first run the migrate command, as the role that owns the tables",
			strings.Join(names, ", "))
	}
	return r.inTurn(ctx, func() error { return r.applyPending(ctx) })
}

type run struct {
	Policy
	db      *sql.DB
	owner   string
	folders []folder
}

// applyPending compares again, because another copy may have had its turn first.
func (r run) applyPending(ctx context.Context) error {
	found, err := r.compare(ctx)
	if err == nil {
		err = Refusal(found.newer)
	}
	if err != nil {
		return err
	}
	for _, f := range found.pending {
		stopWatching := r.watch(ctx, f)
		err := r.apply(ctx, f, found.tables[f.table()].HasNames)
		switch awaited := stopWatching(); {
		case err == nil:
			r.Report(Migration{f.name, Applied, f.additive})
		case ctx.Err() != nil && awaited != "":
			return fmt.Errorf("%s: gave up after waiting for %s; end that transaction, and migrate again: %w", f.name, awaited, ctx.Err())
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
		"run a release that has them, or restore a backup from before them into an empty database", strings.Join(names, ", "))
}
