package service

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/telemetry"
)

// Flags are the flags of every serve command.
type Flags struct {
	DatabaseURL string     `required:"" placeholder:"URL" help:"The service's own database: postgres://…"`
	BusURL      string     `required:"" placeholder:"URL" help:"The bus: postgres://… or nats://…"`
	BusReplicas int        `default:"1" help:"Copies of each JetStream stream that this service creates."`
	Listen      string     `default:"${address}" help:"The address to serve HTTP on."`
	AdminToken  string     `placeholder:"TOKEN" help:"Opens /admin and the other closed routes. Without it they refuse everyone."`
	LogLevel    slog.Level `default:"info" help:"debug, info, warn or error. debug logs every decision."`
	NoMigrate   bool       `help:"Change no table's definition, and refuse to start if a migration is pending."`
}

// Serve opens what the flags name, and passes it to run.
func (f Flags) Serve(ctx context.Context, name string, run func(Config) error) error {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: f.LogLevel})).With("service", name)
	connector, err := postgres.Connector(f.DatabaseURL)
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	policy := migrate.Policy{Log: log}
	if f.NoMigrate {
		policy.Mode = migrate.Require
	}
	migrate.SetPolicy(connector, policy)
	listener, err := net.Listen("tcp", f.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	b, err := bus.Open(ctx, bus.Config{URL: f.BusURL, Replicas: f.BusReplicas, Logger: log, Patient: true, NoMigrate: f.NoMigrate})
	if err != nil {
		return err
	}
	// Closing waits for calls in flight, which a frozen bus never answers.
	defer func() { go b.Close() }()
	flush, err := telemetry.Export(ctx, name)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*limits.Poll)
		defer cancel()
		if err := flush(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", err)
		}
	}()
	return run(Config{Connector: connector, Bus: b, Listener: listener, AdminToken: f.AdminToken, Log: log})
}
