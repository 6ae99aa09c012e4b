package bonus

import (
	_ "embed"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// The cutover moves a running system from commands to events, as docs/commands-and-events.md tells.
// Nothing else in the service refers to the files with cutover in their names, so a team can delete them.

// CutoverOptions are the flags of a bonus service that can make the move.
type CutoverOptions struct {
	Options Options         `embed:""`
	From    variant.Variant `placeholder:"VARIANT" help:"During a cutover to events: the command variant that the database has had."`
}

//go:embed cutover_openapi.yaml
var cutoverOpenAPI []byte

// Service is Options.Service, with the steps of the move added.
func (c CutoverOptions) Service() service.Definition {
	c.Options = c.Options.withDefaults()
	d := c.Options.Service()
	d.Prepare = c.prepare
	d.Routes = c.addRoutes
	d.Commands = append(d.Commands, cli.NewCommand[cutoverCommand]("cutover",
		"Move from commands to events: note who has been paid, and start reading events."))
	if c.Options.Variant == variant.Event {
		d.Contracts = append(d.Contracts, c.Options.lateCommandContract())
	}
	return d
}

// Validate refuses a --from that does not fit the variant.
func (c CutoverOptions) Validate() error { return c.Options.Variant.CheckFrom(c.From) }

func (c CutoverOptions) addRoutes(s *service.Service) {
	c.Options.addRoutes(s)
	step := cutoverStep{db: s.DB, variant: c.Options.Variant}
	s.Admin.POST("/cutover", web.Job(s.Log, step.run))
	s.Describe(cutoverOpenAPI)
}
