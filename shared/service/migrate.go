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

// MigrateFlags are the flags of every migrate command.
type MigrateFlags struct {
	DatabaseURL string `required:"" placeholder:"URL" help:"The service's own database: postgres://…"`
	BusURL      string `required:"" placeholder:"URL" help:"The bus: postgres://…, or nats://…, which needs no migration."`
	Check       bool   `help:"Change nothing, and list what is pending. Exits 1 if anything is, or if this program is too old."`
	cli.Output  `embed:""`
}

// migration is a row of the report.
type migration struct {
	Database string `json:"database"` // service or bus
	migrate.Migration
}

// Migrate migrates the bus, passes the service's database to all, and prints what was done.
// all must only call postgres.Migrate, directly or not: --check cannot hold back any other statement.
func (f MigrateFlags) Migrate(ctx context.Context, all func(context.Context, *sql.DB) error) error {
	report := []migration{}
	db, err := f.open(ctx, f.DatabaseURL, "service", &report)
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	defer db.Close()
	if err = f.migrateBus(ctx, &report); err == nil {
		err = all(ctx, db)
	}
	if err != nil && len(report) == 0 {
		return err
	}
	if err == nil {
		err = notReady(report)
	}
	return errors.Join(err, cli.Print(f.Output, report, func() { printMigrations(report) }))
}

func (f MigrateFlags) migrateBus(ctx context.Context, report *[]migration) error {
	switch scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(f.BusURL)), "://"); scheme {
	case "postgres", "postgresql":
	case "nats", "tls":
		return nil
	default:
		return errors.New("--bus-url must start with postgres:// or nats://")
	}
	db, err := f.open(ctx, f.BusURL, "bus", report)
	if err != nil {
		return fmt.Errorf("--bus-url: %w", err)
	}
	defer db.Close()
	return bus.Migrate(ctx, db)
}

// open returns a pool whose migrations are added to the report.
func (f MigrateFlags) open(ctx context.Context, url, database string, report *[]migration) (*sql.DB, error) {
	connector, err := postgres.Connector(url)
	if err != nil {
		return nil, err
	}
	policy := migrate.Policy{Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), Report: func(m migrate.Migration) {
		if row := (migration{database, m}); !slices.Contains(*report, row) {
			*report = append(*report, row)
		}
	}}
	if f.Check {
		policy.Mode = migrate.Check
	}
	migrate.SetPolicy(connector, policy)
	return postgres.Open(ctx, connector)
}

// notReady says why serve --no-migrate would not start.
func notReady(report []migration) (err error) {
	var all []migrate.Migration
	for _, row := range report {
		if all = append(all, row.Migration); row.State == migrate.Pending {
			err = errors.New("migrations are pending; run migrate without --check to apply them")
		}
	}
	if refusal := migrate.Refusal(all); refusal != nil {
		return refusal
	}
	return err
}

func printMigrations(report []migration) {
	if len(report) == 0 {
		fmt.Println("Nothing is pending.")
		return
	}
	cli.Table("Database|Migration|State|Additive", report, func(m migration) []string {
		return []string{m.Database, m.Name, string(m.State), map[bool]string{true: "yes", false: "no"}[m.Additive]}
	})
}
