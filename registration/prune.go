package registration

import (
	"context"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/variant"
)

// spareDuringMove keeps the events while a cutover is open: they are how announce knows who has one.
func (u users) spareDuringMove(ctx context.Context, run *retention.Run) error {
	move, err := variant.ReadMove(ctx, u.db)
	if move.Open() {
		run.Spared[events.UserRegisteredType] = "the cutover is unfinished"
	}
	return err
}
