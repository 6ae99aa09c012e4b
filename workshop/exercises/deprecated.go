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
