package exercises

import (
	"context"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Idempotent checks exercise 1.
func Idempotent(handle Handler[events.UserRegistered]) {
	run("Exercise 1: make the event handler idempotent", eventPlug(handle), stack.Config{Plug: plugName},
		redelivery, check{"the event is sent again under a new id", newID},
		check{"bonus is killed after its commit, before its ack", crashAt(process.BeforeAck)},
		check{"bonus is killed inside its transaction", crashAt(process.BeforeCommit)})
}

// Race checks exercise 2.
func Race(handle Handler[events.UserRegistered]) {
	run("Exercise 2: find the race", eventPlug(handle), stack.Config{Plug: plugName},
		redelivery, check{"two consumers handle one user at the same moment", race})
}

func eventPlug(handle Handler[events.UserRegistered]) process.Plug {
	return process.Plug{Contracts: bare.OnEvent(ledger.Handle(handle))}
}

var redelivery = check{"the bus delivers the event twice", func(ctx context.Context, t trial) error {
	user, err := t.registerUnder(ctx, process.LoseAck)
	if err != nil {
		return err
	}
	return t.expect(ctx, user, 50)
}}

func newID(ctx context.Context, t trial) error {
	user, err := t.Register(ctx)
	if err == nil {
		err = t.ResendWithNewID(ctx, user)
	}
	if err != nil {
		return err
	}
	return t.expect(ctx, user, 50)
}

func crashAt(point process.Fault) func(context.Context, trial) error {
	return func(ctx context.Context, t trial) error {
		user, err := t.registerUnder(ctx, point)
		if err == nil {
			err = t.crash(ctx, stack.Bonus)
		}
		if err != nil {
			return err
		}
		return t.expect(ctx, user, 50)
	}
}

// race holds the first consumer before its commit until the second has made
// its check and waits for a lock. The second reads a bus of its own, as it
// would read another partition, because this bus serves one reader at a time.
func race(ctx context.Context, t trial) error {
	partition, err := stack.Prepare(ctx, t.server, stack.Config{})
	if err != nil {
		return err
	}
	defer partition.Close()
	if err := t.Start(ctx, "bonus-2", func(s *process.Spec) { s.BusURL = partition.BusURL }); err != nil {
		return err
	}
	defer t.Kill("bonus-2")
	user, err := t.registerUnder(ctx, process.BeforeCommit)
	if err != nil {
		return err
	}
	if err := partition.SendNew(events.UserRegisteredType, 2, events.UserRegistered{UserID: user}); err != nil {
		return err
	}
	db, err := t.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	err = stack.Until(ctx, "the second consumer waited for the first", func() (bool, error) {
		return postgres.One[bool](ctx, db, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	})
	if err == nil {
		err = t.Order(stack.Bonus, process.Order{Wake: true})
	}
	if err == nil {
		err = stack.Until(ctx, "the second consumer finished", func() (bool, error) {
			progress, err := partition.Bus.Progress(ctx, stack.Bonus, events.UserRegisteredType)
			return progress.Backlog == 0, err
		})
	}
	if err != nil {
		return err
	}
	return t.expect(ctx, user, 50)
}
