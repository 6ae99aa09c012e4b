package pgtx

import (
	"context"
	"database/sql"
)

// Guard decides whether transactions on one pool may go on. It is asked inside each,
// because database/sql reconnects in silence, and perhaps to another database than before.
type Guard struct {
	DB    *sql.DB
	Check func(context.Context, *sql.Tx) error

	// Mend, unless nil, runs after a failed Check, while no connection is held. Then Check is asked once more.
	Mend func(context.Context) error
}

type guardKey struct{}

// WithGuard puts every transaction under the context under a guard, in place of any other.
func WithGuard(ctx context.Context, g Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, g)
}

// Begin starts a transaction in which each statement sees what was committed
// before it began. first holds more statements to start with, which return no rows.
func Begin(ctx context.Context, db Beginner, first string) (*sql.Tx, error) {
	g, _ := ctx.Value(guardKey{}).(Guard)
	if pool, isPool := db.(*sql.DB); !isPool || pool != g.DB {
		return begin(ctx, db, first)
	}
	tx, refused, err := g.begin(ctx, first)
	if !refused || g.Mend == nil {
		return tx, err
	}
	if err := g.Mend(ctx); err != nil {
		return nil, err
	}
	tx, _, err = g.begin(ctx, first)
	return tx, err
}

func (g Guard) begin(ctx context.Context, first string) (_ *sql.Tx, refused bool, _ error) {
	tx, err := begin(ctx, g.DB, first)
	if err != nil {
		return nil, false, err
	}
	if err := g.Check(ctx, tx); err != nil {
		_ = tx.Rollback()
		return nil, true, err
	}
	return tx, false, nil
}
