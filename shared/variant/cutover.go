package variant

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// A move takes a database from a command variant to Event, as docs/commands-and-events.md
// tells. It begins when its service is started with --from, and is finished by
// the first start without.

// Move is how far a database has got. It is zero if the database has never begun a move.
type Move struct {
	From     Variant
	Switched bool // the database remembers Event
	Finished bool
}

// Open says whether the move has begun and is not finished.
func (m Move) Open() bool { return m.From != "" && !m.Finished }

// ReadMove says how far a database has got.
func ReadMove(ctx context.Context, q postgres.Querier) (Move, error) {
	return postgres.One[Move](ctx, q, `
		SELECT coalesce(origin, ''), name = $1 AND origin IS NOT NULL, name = $1 AND finished IS TRUE
		FROM variant LEFT JOIN variant_move USING (only_row)`, Event)
}

// CheckFrom refuses a --from that does not fit this variant. An empty one fits any.
func (v Variant) CheckFrom(from Variant) error {
	if from != "" && (v != Event || !from.movable()) {
		return fmt.Errorf("--from names the command variant that the database has had, and needs --variant %s", Event)
	}
	return nil
}

// BeginMove is Adopt for a service that is started with --from.
func BeginMove(ctx context.Context, db *sql.DB, from Variant) error {
	stored, err := from.remember(ctx, db)
	if err != nil {
		return err
	}
	if stored == from {
		return postgres.Exec(ctx, db, `
			INSERT INTO variant_move (origin) VALUES ($1)
			ON CONFLICT (only_row) DO UPDATE SET origin = $1, finished = false`, from)
	}
	switch move, err := ReadMove(ctx, db); {
	case err != nil || move.Switched && move.From == from:
		return err
	case move.Switched:
		return fmt.Errorf("this database has moved from the variant %s, not %s; pass --from %[1]s", move.From, from)
	case stored.movable():
		return fmt.Errorf("this database belongs to the variant %s, not %s; pass --from %[1]s", stored, from)
	}
	return fmt.Errorf("this database belongs to the variant %s, and has never had commands; leave out --from", stored)
}

// Switch makes a database that has begun a move remember Event. From then on, a command variant cannot start on it.
func Switch(ctx context.Context, q postgres.Querier) error {
	return postgres.Exec(ctx, q, `UPDATE variant SET name = $1`, Event)
}

// FinishMove notes that every step is done, so that later starts need not check.
func FinishMove(ctx context.Context, q postgres.Querier) error {
	return postgres.Exec(ctx, q, `UPDATE variant_move SET finished = true`)
}
