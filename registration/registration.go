// Package registration registers users, and tells the bus through an outbox.
package registration

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"net/http"

	"example.com/bonuslab/internal/turns"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// Config is all that the service needs from outside.
type Config struct {
	service.Config
	Variant variant.Variant // variant.Event if empty
	From    variant.Variant // during a cutover to events: the command variant that the database has had
}

var (
	//go:embed migrations mailbox/migrations
	migrations embed.FS
	//go:embed openapi.yaml
	openAPI []byte
)

// Run migrates the database and serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	return service.Run(ctx, "registration", config.Config, func(s *service.Service) (err error) {
		u := users{db: s.DB, variant: cmp.Or(config.Variant, variant.Event), turns: &turns.Turns{}}
		if err := adopt(ctx, s, u.variant, config.From); err != nil {
			return err
		}
		if err := idempotency.Migrate(ctx, s.DB); err != nil {
			return err
		}
		s.OnPrune(u.spareDuringMove, idempotency.Prune(s.DB))
		if u.outbox, err = outbox.Attach(ctx, s); err != nil {
			return err
		}
		s.OpenAPI(openAPI)
		s.Routes.POST("/users", web.JSON(http.StatusCreated, u.post))
		s.Routes.GET("/users/:id", web.ForUser(u.get), s.Token)
		s.Admin.POST("/announce", web.Job(s.Log, u.announce))
		s.Admin.POST("/forget", web.Job(s.Log, u.forget))
		if err := migrateUsers(ctx, s.DB); err != nil {
			return err
		}
		if config.From == "" {
			if err := finishMove(ctx, s.DB); err != nil {
				return err
			}
		}
		return addMailboxes(ctx, s.DB)
	})
}

// MigrateAll creates or upgrades every table in the service's database. Run does that too.
func MigrateAll(ctx context.Context, db *sql.DB) error {
	for _, migrate := range []func(context.Context, *sql.DB) error{variant.Migrate, idempotency.Migrate, outbox.Migrate, migrateUsers} {
		if err := migrate(ctx, db); err != nil {
			return err
		}
	}
	return nil
}

func migrateUsers(ctx context.Context, db *sql.DB) error {
	return postgres.MigrateWith(ctx, db, "registration", migrations, "mailbox")
}
