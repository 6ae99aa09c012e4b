// Package bonus keeps an event-sourced account for each user, and gives a new
// user 50 bonuses. Start with on_user_registered.go.
package bonus

import (
	"context"
	"database/sql"
	"embed"
	"net/http"

	"example.com/bonuslab/internal/turns"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// Config is all that the service needs from outside.
type Config struct {
	service.Config
	Options

	// SpendToken opens spending and an account's events, as the admin token does, and nothing else.
	SpendToken string

	// Contracts, if given, run in place of those that the options choose.
	Contracts []ledger.Consumer
}

var (
	//go:embed migrations grants/migrations
	migrations embed.FS
	//go:embed openapi.yaml
	openAPI []byte
	//go:embed on_*.go
	Handlers embed.FS // the source of the handlers, for showing them
)

// Run migrates the database and serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	options, err := config.complete()
	if err != nil {
		return err
	}
	return service.Run(ctx, "bonus", config.Config, func(s *service.Service) error {
		move, err := options.adopt(ctx, s)
		if err != nil {
			return err
		}
		if err := idempotency.Migrate(ctx, s.DB); err != nil {
			return err
		}
		contracts, enabled := options.chosenContracts(move.From != "")
		if config.Contracts != nil {
			contracts, enabled = config.Contracts, nil
		}
		l, err := ledger.Attach(ctx, s, contracts, enabled...)
		if err != nil {
			return err
		}
		out, err := outbox.Attach(ctx, s)
		if err != nil {
			return err
		}
		if move.From != "" && !move.Switched {
			holdEvents(l, s.DB)
		}
		a, shop := accounts{s.DB, out, &turns.Turns{}, move}, web.RequireEither(config.SpendToken, s.AdminToken)
		s.OpenAPI(openAPI)
		s.Routes.GET("/accounts/:user_id", web.ForUser(a.get))
		s.Routes.GET("/accounts/:user_id/events", web.Paged(func(e AccountEvent) int64 { return e.Version }, a.history), shop)
		s.Routes.POST("/accounts/:user_id/spend", web.JSON(http.StatusOK, a.postSpend), shop)
		s.Routes.GET("/members/:user_id", web.ForUser(func(ctx context.Context, user string) (ledger.Row, error) {
			return l.Read(ctx, "members", user)
		}), s.Token)
		s.Admin.POST("/audit", web.Job(s.Log, a.audit))
		s.Admin.POST("/balances/rebuild", web.Job(s.Log, a.rebuild))
		s.Admin.POST("/cutover", web.Job(s.Log, a.cutover))
		s.Admin.POST("/forget", web.Job(s.Log, func(ctx context.Context, f retention.Forget, _ web.Progress) (retention.Forgotten, error) {
			return l.Forget(ctx, f, events.UserRegisteredType, eraseMember)
		}))
		s.OnPrune(idempotency.Prune(s.DB))
		return Migrate(ctx, s.DB)
	})
}

// Migrate creates or upgrades the service's own tables, in a database that has the ledger's.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.MigrateWith(ctx, db, "bonus", migrations, "grants")
}

// MigrateAll creates or upgrades every table in the service's database. Run does that too.
func MigrateAll(ctx context.Context, db *sql.DB) error {
	for _, migrate := range []func(context.Context, *sql.DB) error{variant.Migrate, idempotency.Migrate, ledger.Migrate, outbox.Migrate, Migrate} {
		if err := migrate(ctx, db); err != nil {
			return err
		}
	}
	return nil
}
