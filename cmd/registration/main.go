// Registration is the service that registers users, and its operator commands.
package main

import (
	"context"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger/operator"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

type commands struct {
	Serve      serve                `cmd:"" help:"Run the service."`
	Migrate    migrate              `cmd:"" help:"Create or upgrade the tables, as a step of its own."`
	Resend     outbox.ResendCommand `cmd:"" help:"Send messages again: the original bytes, the same ids."`
	Status     outbox.StatusCommand `cmd:"" help:"Show how many messages wait for the bus."`
	Announce   announce             `cmd:"" help:"After a cutover, send user.registered for each user who has none."`
	Prune      operator.Prune       `cmd:"" help:"Remove old sent messages and stored answers."`
	Forget     operator.Forget      `cmd:"" help:"Remove a person's address, name and referral code. Then run bonus forget."`
	Operations operator.Operations  `cmd:"" help:"List what operators have done."`
}

func main() {
	cli.Main[commands](cli.Program{
		Name: "registration", Description: "Registers users, and tells the bus.", Address: "127.0.0.1:8081", Variants: variant.Names(),
	})
}

type serve struct {
	service.Flags `embed:""`
	Variant       variant.Variant `default:"event" help:"One of: ${variants=event}. Only event is safe."`
	From          variant.Variant `placeholder:"VARIANT" help:"During a cutover to events: the command variant that the database has had."`
}

func (c serve) Validate() error { return c.Variant.CheckFrom(c.From) }

func (c serve) Run(ctx context.Context) error {
	return c.Serve(ctx, "registration", func(config service.Config) error {
		return registration.Run(ctx, registration.Config{Config: config, Variant: c.Variant, From: c.From})
	})
}

type migrate struct {
	service.MigrateFlags `embed:""`
}

func (c migrate) Run(ctx context.Context) error { return c.Migrate(ctx, registration.MigrateAll) }
