package service

import (
	"maps"
	"slices"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger/operator"
)

// Main is a service's whole program: serve, migrate and the operator's commands.
func Main(d Definition) {
	MainWith(func(struct{}) Definition { return d })
}

// MainWith is Main for a service that has flags of its own. Each field of Options is
// a flag of serve, as the package kong reads it: MailURL becomes --mail-url and
// NAME_MAIL_URL. If Options has a method Validate() error, that checks them.
// The other commands get the definition of the zero Options.
func MainWith[Options any](define func(Options) Definition) {
	var unset Options
	d := define(unset)
	serve := serveCommand[Options]{define: define}
	migrate := migrateCommand{definition: d}
	describe := asyncAPICommand{definition: d}
	if d.hasLedger() {
		consume := consumeCommand[Options]{Serve: serve}
		cli.Run(d.program(), consumerCommands[Options]{Serve: consume, Migrate: migrate, AsyncAPI: describe})
		return
	}
	cli.Run(d.program(), publisherCommands[Options]{Serve: serve, Migrate: migrate, AsyncAPI: describe})
}

// consumerCommands are those of a service that has contracts.
type consumerCommands[Options any] struct {
	Serve    consumeCommand[Options] `cmd:"" help:"Run the service."`
	Migrate  migrateCommand          `cmd:"" help:"Create or upgrade the tables, as a step of its own."`
	Ledger   operator.Commands       `embed:""`
	Outbox   outboxCommand           `cmd:"" help:"Show how many of the service's own messages wait for the bus."`
	Resend   resendCommand           `cmd:"" help:"Send those messages again: the original bytes, the same ids."`
	Recover  recoverCommand          `cmd:"" help:"Go on without what a restore has lost for good."`
	AsyncAPI asyncAPICommand         `cmd:"" name:"asyncapi" help:"Print which messages the service reads and publishes, as AsyncAPI."`
}

// publisherCommands are those of a service that has none.
type publisherCommands[Options any] struct {
	Serve      serveCommand[Options] `cmd:"" help:"Run the service."`
	Migrate    migrateCommand        `cmd:"" help:"Create or upgrade the tables, as a step of its own."`
	Status     outboxCommand         `cmd:"" help:"Show how many messages wait for the bus."`
	Resend     resendCommand         `cmd:"" help:"Send messages again: the original bytes, the same ids."`
	Prune      operator.Prune        `cmd:"" help:"Remove old sent messages and stored answers."`
	Recover    recoverCommand        `cmd:"" help:"Go on without what a restore has lost for good."`
	Operations operator.Operations   `cmd:"" help:"List what operators have done."`
	AsyncAPI   asyncAPICommand       `cmd:"" name:"asyncapi" help:"Print which messages the service reads and publishes, as AsyncAPI."`
}

func (d Definition) program() cli.Program {
	helpValues := map[string]string{"consumers": "all"}
	maps.Copy(helpValues, d.HelpValues)
	return cli.Program{
		Name:        d.Name,
		Description: d.Description,
		Address:     d.Address,
		HelpValues:  helpValues,
		Commands:    d.furtherCommands(),
	}
}

// furtherCommands are those that depend on the definition.
func (d Definition) furtherCommands() []cli.Command {
	var usual []cli.Command
	if d.hasLedger() {
		usual = append(usual, cli.NewCommand[operator.Projections]("projections", "Compare and switch what readers see."))
	}
	if len(d.Streams) > 0 {
		usual = append(usual, cli.NewCommand[auditCommand]("audit", "Hold each stream's state against its events."))
	}
	if d.Forget != nil {
		usual = append(usual, cli.NewCommand[operator.Forget]("forget", d.forgetHelp()))
	}
	for _, own := range d.Commands {
		usual = slices.DeleteFunc(usual, func(c cli.Command) bool { return c.Name == own.Name })
	}
	return append(usual, d.Commands...)
}
