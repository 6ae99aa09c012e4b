// Bonus is the service that keeps the accounts, and its operator commands.
package main

import (
	"context"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger/operator"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

type commands struct {
	Serve             serve   `cmd:"" help:"Run the service."`
	Migrate           migrate `cmd:"" help:"Create or upgrade the tables, as a step of its own."`
	operator.Commands `embed:""`
	Outgoing          outbox.Commands `embed:""`
	Projections       struct {
		operator.Projections `embed:""`
		Rebuild              rebuild `cmd:"" help:"Recompute the balances from the accounts' events."`
	} `cmd:"" help:"Compare, switch and rebuild what readers see."`
	Audit   audit           `cmd:"" help:"Look for double grants and wrong balances. Exits 1 if any remain."`
	Forget  operator.Forget `cmd:"" help:"Remove a person's data, after registration has. The account stays, under the bare id."`
	Cutover cutover         `cmd:"" help:"Move from commands to events: note who has been paid, and start reading events."`
}

func main() {
	cli.Main[commands](cli.Program{
		Name: "bonus", Description: "Gives each new user 50 bonuses, once.", Address: "127.0.0.1:8082", Variants: variant.Names(),
	})
}

type serve struct {
	service.Flags `embed:""`
	bonus.Options `embed:""`
	SpendToken    string `placeholder:"TOKEN" help:"Opens spending and an account's events, and nothing else."`
}

func (c serve) Validate() error { return c.Variant.CheckFrom(c.From) }

func (c serve) Run(ctx context.Context) error {
	return c.Serve(ctx, "bonus", func(config service.Config) error {
		return bonus.Run(ctx, bonus.Config{Config: config, Options: c.Options, SpendToken: c.SpendToken})
	})
}

type migrate struct {
	service.MigrateFlags `embed:""`
}

func (c migrate) Run(ctx context.Context) error { return c.Migrate(ctx, bonus.MigrateAll) }
