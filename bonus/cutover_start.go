package bonus

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

// This file is what a start does for the move: steps 1 and 5 of docs/commands-and-events.md.

func (c CutoverOptions) prepare(ctx context.Context, start *service.Start) error {
	if err := c.adopt(ctx, start); err != nil {
		return err
	}
	move, err := variant.ReadMove(ctx, start.DB)
	if err != nil {
		return err
	}
	if c.Options.Variant != variant.Event || move.From == "" {
		return nil
	}
	if len(start.Enabled) > 0 {
		// A command can come late, however long ago the move was.
		start.Enabled = append(start.Enabled, commandContract)
	}
	if !move.Switched {
		holdEvents(start)
	}
	if c.From == "" && move.Open() {
		return finishMove(ctx, start, move)
	}
	return nil
}

// adopt ties the database to the variant or, with --from, begins the move.
func (c CutoverOptions) adopt(ctx context.Context, start *service.Start) error {
	if c.From == "" {
		return c.Options.prepare(ctx, start)
	}
	if err := c.Options.checkStart(start); err != nil {
		return err
	}
	if err := c.Validate(); err != nil {
		return err
	}
	return variant.BeginMove(ctx, start.DB, c.From)
}

// holdEvents leaves them on the bus until step 2, because the event handler does not yet know whom commands have paid.
func holdEvents(start *service.Start) {
	start.Hold(events.UserRegisteredType, "bonus cutover has run", func(ctx context.Context) (bool, error) {
		move, err := variant.ReadMove(ctx, start.DB)
		return move.Switched, err
	})
}

// finishMove is step 5. Only registration knows whether step 4 has reached every user. But bonus can
// tell that it has not if no announcement has been read, and fewer events wait than commands have paid users.
func finishMove(ctx context.Context, start *service.Start, move variant.Move) error {
	onBus, err := start.Bus.Progress(ctx, "bonus", events.UserRegisteredType)
	if err != nil {
		return fmt.Errorf("the first start without --from must ask the bus whether the cutover is finished: %w", err)
	}
	// A prune can remove the events, and a resend or a rewind brings them without their operation.
	awaited, err := postgres.One[int64](ctx, start.DB, `
		WITH paid AS NOT MATERIALIZED (SELECT user_id FROM account_events WHERE cause_type = $1 AND `+isWelcome+`)
		SELECT CASE WHEN EXISTS (SELECT FROM ledger_operations WHERE kind = 'announce')
		              OR EXISTS (SELECT FROM paid JOIN ledger_inbox ON subject = user_id::text AND topic = $2) THEN 0
		            ELSE (SELECT count(DISTINCT user_id) FROM paid) END`,
		events.BonusGrantType, events.UserRegisteredType)
	if err != nil {
		return err
	}
	if awaited > onBus.Backlog {
		return fmt.Errorf("the cutover is unfinished: no user has been announced; "+
			"start with --from %s until registration announce --all has run", move.From)
	}
	return variant.FinishMove(ctx, start.DB)
}
