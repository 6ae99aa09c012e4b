package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/postgres"
)

type migrateCommand struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"The service's own database: postgres://…"`
	BusURL      string `required:"" placeholder:"URL" help:"The bus: postgres://…, or nats://…, which needs no migration."`
	Check       bool   `help:"Change nothing, and list what is pending. Exits 1 if anything is, or if this program is too old."`
	cli.Output  `embed:""`

	definition Definition
	report     []migration
}

// migration is a row of the report.
type migration struct {
	Database string `json:"database"` // service or bus
	migrate.Migration
}

// Run migrates the bus and the service's database, and prints what was done.
func (c *migrateCommand) Run(ctx context.Context) error {
	c.report = []migration{}
	err := c.migrateBoth(ctx)
	if err != nil && len(c.report) == 0 {
		return err
	}
	printErr := cli.Print(c.Output, c.report, c.printReport)
	return errors.Join(err, printErr)
}

func (c *migrateCommand) migrateBoth(ctx context.Context) error {
	db, err := c.open(ctx, c.DatabaseURL, "service")
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	defer db.Close()
	if err := c.migrateBus(ctx); err != nil {
		return err
	}
	if err := c.definition.Migrate(ctx, db); err != nil {
		return err
	}
	return c.notReady()
}

func (c *migrateCommand) migrateBus(ctx context.Context) error {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(c.BusURL)), "://")
	switch scheme {
	case "postgres", "postgresql":
	case "nats", "tls":
		return nil
	default:
		return errors.New("--bus-url must start with postgres:// or nats://")
	}
	db, err := c.open(ctx, c.BusURL, "bus")
	if err != nil {
		return fmt.Errorf("--bus-url: %w", err)
	}
	defer db.Close()
	return bus.Migrate(ctx, db)
}

// open returns a pool whose migrations are added to the report.
func (c *migrateCommand) open(ctx context.Context, url, database string) (*sql.DB, error) {
	connector, err := postgres.Connector(url)
	if err != nil {
		return nil, err
	}
	policy := migrate.Policy{
		Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Report: func(m migrate.Migration) {
			row := migration{Database: database, Migration: m}
			if !slices.Contains(c.report, row) {
				c.report = append(c.report, row)
			}
		},
	}
	if c.Check {
		policy.Mode = migrate.Check
	}
	migrate.SetPolicy(connector, policy)
	return postgres.Open(ctx, connector)
}

// notReady says why serve --no-migrate would not start.
func (c *migrateCommand) notReady() error {
	var all []migrate.Migration
	for _, row := range c.report {
		all = append(all, row.Migration)
	}
	if err := migrate.Refusal(all); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(m migrate.Migration) bool { return m.State == migrate.Pending }) {
		return errors.New("migrations are pending; run migrate without --check to apply them")
	}
	return nil
}

func (c *migrateCommand) printReport() {
	if len(c.report) == 0 {
		fmt.Println("Nothing is pending.")
		return
	}
	cli.Table("Database|Migration|State|Additive", c.report, func(m migration) []string {
		additive := "no"
		if m.Additive {
			additive = "yes"
		}
		return []string{m.Database, m.Name, string(m.State), additive}
	})
}
