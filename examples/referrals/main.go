// The referrals service, and its operator commands.
package main

import (
	"context"

	"example.com/bonuslab/examples/referrals/referrals"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger/operator"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/service"
)

type commands struct {
	Serve       serve                `cmd:"" help:"Run the service."`
	Migrate     migrate              `cmd:"" help:"Create or upgrade the tables, as a step of its own."`
	Ledger      operator.Commands    `embed:""`
	Outbox      outbox.Commands      `embed:""`
	Projections operator.Projections `cmd:"" help:"Compare and switch what readers see."`
}

func main() {
	cli.Main[commands](cli.Program{Name: "referrals", Description: "The referrals service.", Address: "127.0.0.1:8083"})
}

type serve struct {
	service.Flags `embed:""`
	Options       referrals.Options `embed:""`
}

func (c serve) Run(ctx context.Context) error {
	return c.Serve(ctx, "referrals", func(config service.Config) error { return c.Options.Run(ctx, config) })
}

type migrate struct {
	service.MigrateFlags `embed:""`
}

func (c migrate) Run(ctx context.Context) error { return c.Migrate(ctx, referrals.Migrate) }
