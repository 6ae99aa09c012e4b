package service

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

type serveCommand[Options any] struct {
	Flags   serveFlags `embed:""`
	Options Options    `embed:""`

	define func(Options) Definition
}

func (c serveCommand[Options]) Run(ctx context.Context) error {
	return c.Flags.serve(ctx, c.define(c.Options))
}

// consumeCommand is serve, for a service that has contracts.
type consumeCommand[Options any] struct {
	Serve     serveCommand[Options] `embed:""`
	Consumers []string              `placeholder:"A,B" help:"The contracts to run (default: ${consumers})."`
}

func (c consumeCommand[Options]) Run(ctx context.Context) error {
	var chosen []string
	for _, typed := range c.Consumers {
		if name := strings.TrimSpace(typed); name != "" {
			chosen = append(chosen, name)
		}
	}
	d := c.Serve.define(c.Serve.Options)
	if len(chosen) > 0 {
		d.Enabled = chosen
	}
	return c.Serve.Flags.serve(ctx, d)
}

type serveFlags struct {
	DatabaseURL string     `required:"" placeholder:"URL" help:"The service's own database: postgres://…"`
	BusURL      string     `required:"" placeholder:"URL" help:"The bus: postgres://… or nats://…"`
	BusReplicas int        `default:"1" help:"Copies of each JetStream stream that this service creates."`
	Listen      string     `default:"${address}" help:"The address to serve HTTP on."`
	AdminToken  string     `placeholder:"TOKEN" help:"Opens /admin and the other closed routes. Without it they refuse everyone."`
	LogLevel    slog.Level `default:"info" help:"debug, info, warn or error. debug logs every decision."`
	NoMigrate   bool       `help:"Change no table's definition, and refuse to start if a migration is pending."`
}

// serve opens what the flags name, and runs the service there.
func (f serveFlags) serve(ctx context.Context, d Definition) error {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: f.LogLevel})).With("service", d.Name)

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

	b, err := bus.Open(ctx, bus.Config{
		URL:       f.BusURL,
		Replicas:  f.BusReplicas,
		Logger:    log,
		Patient:   true,
		NoMigrate: f.NoMigrate,
	})
	if err != nil {
		return err
	}
	// Closing waits for calls in flight, which a frozen bus never answers.
	defer func() { go b.Close() }()

	flush, err := ExportTraces(ctx, d.Name)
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

	return d.Serve(ctx, Config{Connector: connector, Bus: b, Listener: listener, AdminToken: f.AdminToken, Log: log})
}
