package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const migrationTime = 10 * time.Minute

// Migrate applies the files in the folder "migrations". Each owner has its own
// version table, so a package brings its tables into any service's database.
// Copies that start together take turns.
func Migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	if err := migrate(ctx, db, owner, files); err != nil {
		return fmt.Errorf("migrate the %s tables: %w", owner, err)
	}
	return nil
}

func migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTime)
	defer cancel()
	folder, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, uint64(migrationTime.Seconds())))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, folder,
		goose.WithTableName(owner+"_migrations"), goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the database has newer migrations (%d) than this program knows (%d); run a newer release", stored, known)
	}
	return err
}
