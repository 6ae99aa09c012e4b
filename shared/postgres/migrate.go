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
// A program that lacks a file refuses a database to which it has been applied, unless
// the file has a line that starts like this one. docs/deploy.md says more.
//
//	-- Older programs may run on this: they never look at the column.
func Migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	if err := migrate.Run(ctx, db, owner, files); err != nil {
		return fmt.Errorf("migrate the %s tables: %w", owner, err)
	}
	return nil
}

// These make ownDriver a migrate.Driver.

func (d ownDriver) MigrationPolicy() *migrate.Policy { return &d.connector.migrations }
func (d ownDriver) Pooled() bool                     { return d.connector.pooled.Load() }
