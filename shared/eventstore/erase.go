package eventstore

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// Erase deletes a whole stream, with its state and its snapshot, and says how many events it had.
// It is for a person who is to be forgotten, and it is the only way past the trigger eventstore_append_only.
// For a stream without events it returns sql.ErrNoRows, so it can be a service's Forget as it is.
func (s Streams[S, E]) Erase(ctx context.Context, tx *sql.Tx, id string) (events int64, _ error) {
	opened, err := s.open()
	if err != nil {
		return 0, err
	}
	if _, err := opened.lock(ctx, tx, id); err != nil { // an update that is under way finishes first
		return 0, err
	}
	events, err = opened.deleteRows(ctx, tx, id)
	if err != nil {
		return 0, fmt.Errorf("erase from %s: %w", s.Table, err)
	}
	if events == 0 {
		return 0, sql.ErrNoRows
	}
	return events, nil
}

func (s store[S, E]) deleteRows(ctx context.Context, tx *sql.Tx, id string) (events int64, _ error) {
	if err := s.dropSnapshot(ctx, tx, id); err != nil {
		return 0, err
	}
	if err := postgres.Exec(ctx, tx, `SET LOCAL eventstore.erasing = on`); err != nil {
		return 0, err
	}
	events, err := postgres.One[int64](ctx, tx, fmt.Sprintf(`
		WITH state AS (DELETE FROM %[2]s WHERE %[3]s = $1),
		     events AS (DELETE FROM %[1]s WHERE %[3]s = $1 RETURNING 1)
		SELECT count(*) FROM events`, s.events, s.states, s.key), id)
	if err != nil {
		return 0, err
	}
	return events, postgres.Exec(ctx, tx, `SET LOCAL eventstore.erasing = off`)
}
