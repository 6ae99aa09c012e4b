package eventstore

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// write stores a change, or nothing if the stream has moved on since it was read.
// Without the lock it inserts the state's row, so of two writers the second waits, and then finds the row taken.
func (s store[S, E]) write(ctx context.Context, tx *sql.Tx, c change[S, E], locked bool) (bool, error) {
	first := c.events[0].header()
	var args arguments
	id := args.add(first.Stream)[0]
	version := args.add(first.Version)[0]
	unchanged := fmt.Sprintf(`NOT EXISTS (SELECT FROM %s WHERE %s = %s AND version >= %s)`, s.events, s.key, id, version)
	state := s.storeState(&args, first.Stream, c.state, unchanged, locked)
	event := s.insertEvent(&args, c.events[0])

	written, err := postgres.Changed(ctx, tx, `WITH stored AS (`+state+` RETURNING true) `+event+` FROM stored`, args...)
	if err != nil {
		return false, fmt.Errorf("append to %s: %w", s.Table, err)
	}
	if !written {
		return false, nil
	}
	for _, e := range c.events[1:] {
		var args arguments
		insert := s.insertEvent(&args, e)
		if err := postgres.Exec(ctx, tx, insert, args...); err != nil {
			return false, fmt.Errorf("append to %s: %w", s.Table, err)
		}
	}
	return true, nil
}

// insertEvent is a statement that a FROM may follow.
func (s store[S, E]) insertEvent(args *arguments, e E) string {
	h := e.header()
	names := append([]string{s.key, "version", "at"}, s.event.names("")...)
	values := append([]any{h.Stream, h.Version, h.At}, valuesOf(e, s.event)...)
	return fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s`, s.events, list(names), list(args.add(values...)))
}

// storeState is a statement that writes a stream's row if a condition holds. It replaces only a row that is locked.
func (s store[S, E]) storeState(args *arguments, id string, state S, condition string, locked bool) string {
	names := append([]string{s.key}, s.state.names("")...)
	values := args.add(append([]any{id}, valuesOf(state, s.state)...)...)
	if locked {
		return fmt.Sprintf(`UPDATE %s SET (%s) = ROW (%s) WHERE %s = %s AND %s`,
			s.states, list(names), list(values), s.key, args.add(id)[0], condition)
	}
	return fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s WHERE %s ON CONFLICT (%s) DO NOTHING`,
		s.states, list(names), list(values), condition, s.key)
}
