package bonus

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

// This file is what a start does for the move from commands to events: steps 1 and 5 of docs/cutover.md.

// adopt ties the database to the variant or, with --from, begins the move.
func (o Options) adopt(ctx context.Context, s *service.Service) (move variant.Move, err error) {
	if o.From != "" {
		err = variant.BeginMove(ctx, s.DB, o.From)
	} else {
		err = o.Variant.Adopt(ctx, s.DB, s.Log)
	}
	if err == nil && o.Variant == variant.Event {
		move, err = variant.ReadMove(ctx, s.DB)
	}
	if err != nil || o.From != "" || !move.Open() {
		return move, err
	}
	return move, finishMove(ctx, s, move)
}

// finishMove is step 5. Only registration knows whether step 4 has reached every user. But bonus can
// tell that it has not if no announcement has been read, and fewer events wait than commands have paid users.
func finishMove(ctx context.Context, s *service.Service, move variant.Move) error {
	onBus, err := s.Bus.Progress(ctx, s.Name, events.UserRegisteredType)
	if err != nil {
		return fmt.Errorf("the first start without --from must ask the bus whether the cutover is finished: %w", err)
	}
	// A prune can remove the events, and a resend or a rewind brings them without their operation.
	awaited, err := postgres.One[int64](ctx, s.DB, `
		WITH paid AS NOT MATERIALIZED (SELECT user_id FROM account_events WHERE cause_type = $1 AND `+isWelcome+`)
		SELECT CASE WHEN EXISTS (SELECT FROM ledger_operations WHERE kind = 'announce')
		              OR EXISTS (SELECT FROM paid JOIN ledger_inbox ON subject = user_id::text AND topic = $2) THEN 0
		            ELSE (SELECT count(DISTINCT user_id) FROM paid) END`, events.BonusGrantType, events.UserRegisteredType)
	switch {
	case err != nil:
		return err
	case awaited > onBus.Backlog:
		return errors.New("the cutover is unfinished: no user has been announced; start with --from " + string(move.From) +
			" until registration announce --all has run")
	}
	return variant.FinishMove(ctx, s.DB)
}

// holdEvents leaves them on the bus until step 2, because the event handler does not yet know whom commands have paid.
func holdEvents(l *ledger.Ledger, db *sql.DB) {
	l.Hold(events.UserRegisteredType, "bonus cutover has run", func(ctx context.Context) (bool, error) {
		move, err := variant.ReadMove(ctx, db)
		return move.Switched, err
	})
}
