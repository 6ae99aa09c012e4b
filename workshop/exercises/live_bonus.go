package exercises

import (
	"context"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// This file has exercise 1's checks on the real bonus service. Each has an ann of its own.

func announce(s *stack.Stack, user string) error {
	return s.SendNew(events.UserRegisteredType, 2, events.UserRegistered{UserID: user})
}

// holdAt announces a new user, and returns once bonus has stopped at a point in handling that.
func holdAt(ctx context.Context, s check.Services, point process.Fault) (user string, err error) {
	user = check.NewUser("ann")
	return user, s.Under(ctx, stack.Bonus, point, func() error { return announce(s.Stack, user) })
}

func killBonus(point process.Fault) func(context.Context, check.Services) error {
	return func(ctx context.Context, s check.Services) error {
		user, err := holdAt(ctx, s, point)
		if err != nil {
			return err
		}
		if err := s.Crash(ctx, stack.Bonus); err != nil {
			return err
		}
		return s.Expect(ctx, check.Balances{user: 50})
	}
}

// resend announces a user twice. If the user spends in between, bonus is restarted too.
func resend(spend int64) func(context.Context, check.Services) error {
	return func(ctx context.Context, s check.Services) error {
		user := check.NewUser("ann")
		if err := announce(s.Stack, user); err != nil {
			return err
		}
		if err := s.Expect(ctx, check.Balances{user: 50}); err != nil {
			return err
		}

		if spend > 0 {
			if err := spendAndRestart(ctx, s, user, spend); err != nil {
				return err
			}
		}

		if err := announce(s.Stack, user); err != nil {
			return err
		}
		return s.Expect(ctx, check.Balances{user: 50 - spend})
	}
}

func spendAndRestart(ctx context.Context, s check.Services, user string, amount int64) error {
	if _, err := s.Spend(ctx, stack.Bonus, user, user, amount); err != nil {
		return err
	}
	return s.Start(ctx, stack.Bonus)
}

// breakConnection undoes the transaction, and leaves the process with what it remembers.
func breakConnection(ctx context.Context, s check.Services) error {
	db, err := s.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	user, err := holdAt(ctx, s, process.BeforeCommit)
	if err != nil {
		return err
	}

	err = postgres.Exec(ctx, db, `
		SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE datname = current_database() AND state = 'idle in transaction'`)
	if err != nil {
		return err
	}
	s.Note(stack.Bonus, "loses its connection, so the transaction is rolled back")

	if err := s.Order(stack.Bonus, process.Order{Wake: true}); err != nil {
		return err
	}
	return s.Expect(ctx, check.Balances{user: 50})
}

// race holds the first consumer before its commit until the second has made its
// check, and waits for a lock or is done. The second reads a bus of its own, as it
// would read another partition, because this bus serves one reader at a time.
func race(ctx context.Context, s check.Services) error {
	const second = stack.Bonus + "-2"
	db, err := s.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}

	partition, err := stack.Prepare(ctx, s.Server, stack.Config{})
	if err != nil {
		return err
	}
	defer partition.Close()
	if err := s.Start(ctx, second, func(spec *process.Spec) { spec.BusURL = partition.BusURL }); err != nil {
		return err
	}
	defer s.Stop(second)
	secondIsDone := func() (bool, error) {
		progress, err := partition.Bus.Progress(ctx, stack.Bonus, events.UserRegisteredType)
		return progress.Backlog == 0, err
	}
	secondHasChecked := func() (bool, error) {
		if done, err := secondIsDone(); done || err != nil {
			return done, err
		}
		return postgres.One[bool](ctx, db, `
			SELECT count(*) > 0 FROM pg_stat_activity JOIN pg_locks USING (pid)
			WHERE datname = current_database() AND wait_event_type = 'Lock'
				AND relation = 'ledger_inbox'::regclass -- so it is a delivery, and not one of the outboxes`)
	}

	user, err := holdAt(ctx, s, process.BeforeCommit)
	if err != nil {
		return err
	}
	if err := announce(partition, user); err != nil {
		return err
	}
	if err := stack.Until(ctx, "the second consumer made its check", secondHasChecked); err != nil {
		return err
	}

	if err := s.Order(stack.Bonus, process.Order{Wake: true}); err != nil {
		return err
	}
	if err := stack.Until(ctx, "the second consumer finished", secondIsDone); err != nil {
		return err
	}
	return s.Expect(ctx, check.Balances{user: 50})
}
