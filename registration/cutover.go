package registration

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
)

// The cutover moves a running system from commands to events. This file is steps 3 and 5
// of docs/commands-and-events.md. Nothing else in the service refers to it, so a team can delete it.

// CutoverOptions are the flags of a registration service that can make the move.
type CutoverOptions struct {
	Options Options         `embed:""`
	From    variant.Variant `placeholder:"VARIANT" help:"During a cutover to events: the command variant that the database has had."`
}

// Service is Options.Service, with the steps of the move added.
func (c CutoverOptions) Service() service.Definition {
	c.Options = c.Options.withDefaults()
	d := c.Options.Service()
	d.Prepare = c.prepare
	d.Prune = spareDuringMove
	return d
}

// Validate refuses a --from that does not fit the variant.
func (c CutoverOptions) Validate() error { return c.Options.Variant.CheckFrom(c.From) }

func (c CutoverOptions) prepare(ctx context.Context, start *service.Start) error {
	if c.From != "" {
		if err := c.switchToEvents(ctx, start.DB); err != nil {
			return err
		}
	}
	if err := c.Options.prepare(ctx, start); err != nil {
		return err
	}
	if c.From == "" {
		return finishMove(ctx, start.DB)
	}
	return nil
}

// switchToEvents is step 3.
func (c CutoverOptions) switchToEvents(ctx context.Context, db *sql.DB) error {
	if err := c.Validate(); err != nil {
		return err
	}
	if err := variant.BeginMove(ctx, db, c.From); err != nil {
		return err
	}
	return variant.Switch(ctx, db)
}

// finishMove is step 5. It refuses the first start without --from while a user has no event.
func finishMove(ctx context.Context, db *sql.DB) error {
	move, err := variant.ReadMove(ctx, db)
	if err != nil {
		return err
	}
	if !move.Switched || move.Finished {
		return nil
	}
	lacking, err := postgres.One[int64](ctx, db, `SELECT count(*) FROM users u WHERE `+lacksEvent)
	if err != nil {
		return err
	}
	if lacking > 0 {
		return fmt.Errorf("the cutover is unfinished: there is no user.registered for %s; "+
			"start with --from %s, and run registration announce --all --reason TEXT",
			text.Count(lacking, "user"), move.From)
	}
	return variant.FinishMove(ctx, db)
}

// spareDuringMove keeps the events from a prune while the move is open: they are how announce knows who has one.
func spareDuringMove(ctx context.Context, db *sql.DB, run *retention.Run) error {
	move, err := variant.ReadMove(ctx, db)
	if err != nil {
		return err
	}
	if move.Open() {
		run.Spared[events.UserRegisteredType] = "the cutover is unfinished"
	}
	return nil
}
