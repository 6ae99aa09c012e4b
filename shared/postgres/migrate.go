package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"example.com/bonuslab/internal/migrate"
)

// Migrate applies the goose files in the folder "migrations". Each owner has its own
// version table, so a package brings its tables into any service's database.
// Copies that start together take turns. A migration that has to wait for a lock
// lets traffic through, and tries again. Under --no-migrate, one that is pending is an error.
//
// Two comment lines in a file have a meaning, which docs/deploy.md explains:
//
//	-- Older programs may run on this: they never look at the column.
//	-- Applied if: EXISTS (SELECT FROM pg_attribute WHERE …)
//
// Without the first, a program that lacks the file refuses the database.
// If the second turns false, as after a restore, the file is pending again.
func Migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	return MigrateWith(ctx, db, owner, files)
}

// MigrateWith is Migrate, followed by the files in FOLDER/migrations for each later folder.
// Each of those has a version table of its own, which release 850bab5 does not see.
// To a later program that lacks the folder, its files are newer migrations of the owner.
func MigrateWith(ctx context.Context, db *sql.DB, owner string, files fs.FS, later ...string) error {
	if err := migrate.Run(ctx, db, owner, files, later); err != nil {
		return fmt.Errorf("migrate the %s tables: %w", owner, err)
	}
	return nil
}

// These make ownDriver a migrate.Driver.

func (d ownDriver) MigrationPolicy() *migrate.Policy { return &d.connector.migrations }
func (d ownDriver) Pooled() bool                     { return d.connector.pooled.Load() }
