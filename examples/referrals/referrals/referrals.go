// Package referrals is a service. contracts.go lists the messages that it reads.
package referrals

import (
	"context"
	"database/sql"
	"embed"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
)

//go:embed migrations
var migrations embed.FS

// Options are the service's own settings. Each field is a flag of serve, and has a variable.
type Options struct {
	Consumers []string `placeholder:"A,B" help:"The contracts to run (default: all)."`
}

// Run is Options.Run with no option set.
func Run(ctx context.Context, config service.Config) error { return Options{}.Run(ctx, config) }

// Run migrates the database and serves until ctx ends.
func (o Options) Run(ctx context.Context, config service.Config) error {
	return service.Run(ctx, "referrals", config, func(s *service.Service) error {
		if err := Migrate(ctx, s.DB); err != nil {
			return err
		}
		if _, err := ledger.Attach(ctx, s, o.contracts(), o.Consumers...); err != nil {
			return err
		}
		addRoutes(s)
		_, err := outbox.Attach(ctx, s)
		return err
	})
}

// Migrate creates or upgrades every table in the service's database.
func Migrate(ctx context.Context, db *sql.DB) error {
	for _, migrate := range []func(context.Context, *sql.DB) error{ledger.Migrate, outbox.Migrate} {
		if err := migrate(ctx, db); err != nil {
			return err
		}
	}
	return postgres.Migrate(ctx, db, "referrals", migrations)
}
