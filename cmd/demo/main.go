// Demo runs the real services and breaks them.
package main

import (
	"context"
	"errors"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
)

type commands struct {
	Compare  compare         `cmd:"" default:"withargs" help:"Play every fault against every variant (the default), or tell one with --scenario NAME."`
	Explore  exploreCommand  `cmd:"" help:"Search each variant for the schedule that breaks it."`
	Up       up              `cmd:"" help:"Keep both services running, to try them with curl."`
	Run      runCommand      `cmd:"" help:"Run a service of your own beside up, with a database of its own."`
	Lab      labCommand      `cmd:"" help:"Serve the workshop page."`
	Exercise exerciseCommand `cmd:"" help:"Check an answer to exercise 1 that is a webhook, in any language."`
	Export   export          `cmd:"" help:"Record the lab into one HTML file, which needs no server."`
	Chaos    chaosCommand    `cmd:"" help:"Register and spend under a storm of faults, then check every account."`
	Publish  publish         `cmd:"" help:"Put the messages of a file on a bus, good or bad."`
}

func main() {
	process.Main(scenario.Plugs())
	cli.Main[commands](cli.Program{
		Name:        "demo",
		Description: "Shows a command granting twice, and an event granting once.",
		HelpValues:  map[string]string{"variants": variant.Names()},
	})
}

// busChoice is the flag of every command that runs on both buses.
type busChoice struct {
	Bus string `enum:"postgres,nats" default:"postgres" help:"The bus: postgres, or nats for a JetStream of the demo's own."`
}

const startingNATS = "Starting NATS (from a clone, the first start compiles it)…"

// database is the flag of every command that needs a PostgreSQL.
type database struct {
	PostgresURL string `placeholder:"URL" help:"Use this server instead of an embedded one. The demo's own databases are dropped afterwards."`
}

func (d database) with(ctx context.Context, options embeddedpg.Options, use func(*embeddedpg.Server) error) error {
	cli.Status("Starting PostgreSQL…")
	options.URL = d.PostgresURL
	server, err := embeddedpg.Start(ctx, options)
	cli.Status("")
	if err != nil {
		return interrupted(ctx, err)
	}

	err = use(server)
	cli.Status("")
	return errors.Join(interrupted(ctx, err), server.Close())
}

// interrupted replaces whatever a Ctrl-C has caused.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
