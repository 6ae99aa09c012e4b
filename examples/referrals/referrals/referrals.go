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

// Run migrates the database and serves until ctx ends.
func Run(ctx context.Context, config service.Config) error { return RunOnly(ctx, config, nil) }

// RunOnly is Run with only the named contracts, or with all if none is named.
func RunOnly(ctx context.Context, config service.Config, consumers []string) error {
	return service.Run(ctx, "referrals", config, func(s *service.Service) error {
		if err := Migrate(ctx, s.DB); err != nil {
			return err
		}
		if _, err := ledger.Attach(ctx, s, contracts, consumers...); err != nil {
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
