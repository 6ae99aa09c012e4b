package exercises

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// Answers that use these still compile.

// Race checks that each user gets 50 once, also when two consumers handle that user.
//
// Deprecated: Idempotent checks that too. Exercise 2 uses LastPlace.
func Race(handle Handler[events.UserRegistered]) {
	oncePerUser("Exercise 2: find the race", handle).Main()
}

// NewContract is Upgrade from an old contract that has filled users_who_received_bonus.
//
// Deprecated: exercise 5 uses Upgrade.
func NewContract(contract ledger.Contract[events.UserRegistered]) {
	upgrade(contract, bonus.GrantWelcomeBonus).Main()
}

// OneByOne makes a batch handler of a plain one.
//
// Deprecated: ledger.Handle takes the plain handler.
func OneByOne[T events.Data](handle Handler[T]) ledger.Handler[T] {
	return func(ctx context.Context, tx *sql.Tx, batch []ledger.Message[T]) (done []ledger.Message[T], _ error) {
		for _, m := range batch {
			if granted, err := handle(ctx, tx, m); err != nil {
				return nil, err
			} else if granted {
				done = append(done, m)
			}
		}
		return done, nil
	}
}

// Grant adds bonuses to the account of the message's user. It checks nothing.
//
// Deprecated: use bonus.AddGrant.
func Grant[T events.Data](ctx context.Context, tx *sql.Tx, m ledger.Message[T], amount int64) (granted bool, err error) {
	return true, bonus.AddGrant(ctx, tx, m, amount)
}

// Changed runs a statement, and says whether it inserted or changed a row.
//
// Deprecated: use postgres.Changed.
func Changed(ctx context.Context, tx *sql.Tx, statement, argument string) (bool, error) {
	return postgres.Changed(ctx, tx, statement, argument)
}
