package eventstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Decide is a rule: it looks at a state, and returns the events that follow, or none, or why it refuses.
// It gets the zero state for a stream without events. It must change nothing
// itself, because it runs a second time if two writers begin one stream at the same moment.
type Decide[S any, E Event] = func(S) ([]E, error)

// Update locks a stream, folds it, and appends the events that decide returns.
// It returns the new state, and those events with their headers. An error from decide comes back as it is.
func (s Streams[S, E]) Update(ctx context.Context, tx *sql.Tx, id string, decide Decide[S, E]) (S, []E, error) {
	return s.update(ctx, tx, id, func(f folded[S]) ([]E, error) { return decide(f.state) })
}

// UpdateIfVersion is Update for a caller who has seen the stream at a version, 0 for a new one.
// If the stream is at another, it returns [ErrWrongVersion].
func (s Streams[S, E]) UpdateIfVersion(
	ctx context.Context, tx *sql.Tx, id string, version int64, decide Decide[S, E],
) (S, []E, error) {
	return s.update(ctx, tx, id, func(f folded[S]) ([]E, error) {
		if f.last.Version != version {
			return nil, wrongVersion(id, f.last.Version, version)
		}
		return decide(f.state)
	})
}

// TryBegin is a fast path for an event that can begin a stream, and usually does. It takes one statement, where
// Update takes three. If the stream has an event or a row already, it does nothing and returns false: then call Update.
func (s Streams[S, E]) TryBegin(ctx context.Context, tx *sql.Tx, id string, first E) (begun bool, _ error) {
	opened, err := s.open()
	if err != nil {
		return false, err
	}
	c, err := opened.extend(folded[S]{}, id, []E{first}, clock.Now(ctx))
	if err != nil {
		return false, err
	}
	return opened.write(ctx, tx, c, false)
}

// tries is more than enough: whoever loses the race to begin a stream finds its lock the next time.
const tries = 3

func (s Streams[S, E]) update(
	ctx context.Context, tx *sql.Tx, id string, decide Decide[folded[S], E],
) (S, []E, error) {
	var none S
	opened, err := s.open()
	if err != nil {
		return none, nil, err
	}
	for range tries {
		c, settled, err := opened.tryUpdate(ctx, tx, id, decide)
		if err != nil {
			return none, nil, err
		}
		if settled {
			return c.state, c.events, nil
		}
	}
	return none, nil, fmt.Errorf("stream %s in %s keeps changing; something writes to it without locking its row in %s",
		text.Quote(id), s.Table, s.States)
}

// tryUpdate is not settled if the stream had no row to lock, and another writer was first.
func (s store[S, E]) tryUpdate(
	ctx context.Context, tx *sql.Tx, id string, decide Decide[folded[S], E],
) (_ change[S, E], settled bool, _ error) {
	var none change[S, E]
	locked, err := s.lock(ctx, tx, id)
	if err != nil {
		return none, false, err
	}
	f, err := s.load(ctx, tx, id) // a statement of its own, so that it sees what the lock's last holder wrote
	if err != nil {
		return none, false, err
	}
	if locked {
		if err := s.saveSnapshotIfDue(ctx, tx, f); err != nil {
			return none, false, err
		}
	}

	events, err := decide(f)
	if err != nil {
		return none, false, err
	}
	c, err := s.extend(f, id, events, clock.Now(ctx))
	if err != nil {
		return none, false, err
	}
	if len(events) == 0 {
		return c, true, nil
	}
	settled, err = s.write(ctx, tx, c, locked)
	return c, settled, err
}

// lock says whether there was a row to lock.
func (s store[S, E]) lock(ctx context.Context, tx *sql.Tx, id string) (bool, error) {
	query := fmt.Sprintf(`SELECT true FROM %s WHERE %s = $1 FOR NO KEY UPDATE`, s.states, s.key)
	rows, err := postgres.Select[bool](ctx, tx, query, id)
	if err != nil {
		return false, s.readError(id, err)
	}
	return len(rows) > 0, nil
}

// change is new events, and the state after them.
type change[S any, E Event] struct {
	state  S
	events []E
}

// extend gives new events their headers, and applies them. Within a stream, time never goes back.
func (s store[S, E]) extend(f folded[S], id string, events []E, now time.Time) (change[S, E], error) {
	if id == "" {
		return change[S, E]{}, problem.Invalid("a stream needs an id")
	}
	h := Header{Stream: cmp.Or(f.last.Stream, id), Version: f.last.Version, At: asStoredTime(now)}
	if h.At.Before(f.last.At) {
		h.At = f.last.At
	}
	var stamped []E
	for _, decided := range events {
		h.Version++
		e := withHeader(withStoredTimes(decided, s.event), h)
		next, err := s.apply(f, e)
		if err != nil {
			return change[S, E]{}, err
		}
		f = next
		stamped = append(stamped, e)
	}
	return change[S, E]{state: f.state, events: stamped}, nil
}
