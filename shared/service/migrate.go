package service

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// MigrateFlags are the flags of every migrate command.
type MigrateFlags struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"The service's own database: postgres://…"`
}

// Migrate opens the database, and passes it to a function that migrates all of a service's tables.
func (f MigrateFlags) Migrate(ctx context.Context, all func(context.Context, *sql.DB) error) error {
	db, err := postgres.OpenURL(ctx, f.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	return all(ctx, db)
}
