package postgres

import (
	"context"
	"database/sql"
	"io/fs"
)

// MigrateWith is Migrate, followed by the files in FOLDER/migrations for each
// later folder. Each of those has a version table of its own, so that a program
// that does not know it still starts.
func MigrateWith(ctx context.Context, db *sql.DB, owner string, files fs.FS, later ...string) error {
	if err := Migrate(ctx, db, owner, files); err != nil {
		return err
	}
	for _, folder := range later {
		sub, err := fs.Sub(files, folder)
		if err == nil {
			err = Migrate(ctx, db, owner+"_"+folder, sub)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
