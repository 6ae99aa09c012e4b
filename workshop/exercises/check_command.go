package exercises

import (
	"context"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// SafeCommand checks exercise 4, with the participant's sender, message and handler.
func SafeCommand[T events.Data](command func(user string, amount int64, occasion string) T, handle Handler[T]) {
	read := func(data []byte) (T, error) { return strictjson.Object[T](data) }
	first, second := events.NewID(), events.NewID()
	send := func(user, occasion string, want int64) func(context.Context, trial) error {
		return func(ctx context.Context, t trial) error {
			if err := t.SendNew(events.BonusGrantType, 1, command(user, 50, occasion)); err != nil {
				return err
			}
			return t.expect(ctx, user, want)
		}
	}
	redeliver := func(ctx context.Context, t trial) error {
		db, err := t.DB(ctx, stack.Bonus)
		if err == nil {
			err = postgres.Exec(ctx, db, `CREATE TABLE handled (key text PRIMARY KEY)`)
		}
		if err != nil {
			return err
		}
		return t.under(ctx, stack.Bonus, process.LoseAck, func() error { return send(first, "welcome", 50)(ctx, t) })
	}
	run("Exercise 4: make the command safe", process.Plug{Contracts: bare.OnCommand(read, ledger.Handle(handle))},
		stack.Config{Plug: plugName, Options: bonus.Options{Variant: variant.Command}},
		check{"the bus delivers the welcome grant twice", redeliver},
		check{"the sender restarts, and sends it again under a new id", send(first, "welcome", 50)},
		check{"support grants 50 more for ticket 17, and means it", send(first, "ticket 17", 100)},
		check{"that is sent again too", send(first, "ticket 17", 100)},
		check{"another user gets a welcome grant", send(second, "welcome", 50)})
}
