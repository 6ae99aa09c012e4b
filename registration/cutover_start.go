package registration

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
)

// This file is what a start does for the move from commands to events: steps 3 and 5 of docs/cutover.md.

// adopt ties the database to the variant or, with --from, moves it to events.
func adopt(ctx context.Context, s *service.Service, v, from variant.Variant) error {
	if err := v.CheckFrom(from); err != nil {
		return problem.Invalid(err.Error())
	}
	if from == "" {
		return v.Adopt(ctx, s.DB, s.Log)
	}
	if err := variant.BeginMove(ctx, s.DB, from); err != nil {
		return err
	}
	return variant.Switch(ctx, s.DB)
}

// finishMove refuses the first start without --from while a user has no event.
func finishMove(ctx context.Context, q postgres.Querier) error {
	move, err := variant.ReadMove(ctx, q)
	if err != nil || !move.Switched || move.Finished {
		return err
	}
	lacking, err := postgres.One[int64](ctx, q, `SELECT count(*) FROM users u WHERE `+lacksEvent)
	switch {
	case err != nil:
		return err
	case lacking > 0:
		return fmt.Errorf("the cutover is unfinished: there is no user.registered for %s; start with --from %s, and run registration announce --all",
			text.Count(lacking, "user"), move.From)
	}
	return variant.FinishMove(ctx, q)
}
