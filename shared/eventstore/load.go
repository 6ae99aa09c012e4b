package eventstore

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"example.com/bonuslab/shared/postgres"
)

// Load returns a stream's state as it is now, or [ErrNoStream]. q is a *sql.DB or a *sql.Tx.
// It takes no lock: to decide something on the state, use [Streams.Update].
func (s Streams[S, E]) Load(ctx context.Context, q postgres.Querier, id string) (S, error) {
	return s.stateBy(id, func(opened store[S, E]) (folded[S], error) { return opened.load(ctx, q, id) })
}

// LoadVersion returns the state after the events up to a version.
func (s Streams[S, E]) LoadVersion(ctx context.Context, q postgres.Querier, id string, version int64) (S, error) {
	return s.stateBy(id, func(opened store[S, E]) (folded[S], error) {
		return opened.fold(ctx, q, id, folded[S]{}, span{through: version, limit: unlimited})
	})
}

// LoadAt returns the state as it was at a time. It stops at the first event that is later.
func (s Streams[S, E]) LoadAt(ctx context.Context, q postgres.Querier, id string, at time.Time) (S, error) {
	return s.stateBy(id, func(opened store[S, E]) (folded[S], error) {
		version, err := opened.versionAt(ctx, q, id, at)
		if err != nil {
			return folded[S]{}, err
		}
		return opened.fold(ctx, q, id, folded[S]{}, span{through: version, limit: unlimited})
	})
}

// History returns a page of a stream, oldest first: at most limit events, with versions above after.
// If the first page would be empty, it returns [ErrNoStream].
func (s Streams[S, E]) History(ctx context.Context, q postgres.Querier, id string, after, limit int64) ([]E, error) {
	opened, err := s.open()
	if err != nil {
		return nil, err
	}
	page := []E{}
	err = opened.read(ctx, q, id, after, span{through: unlimited, limit: max(limit, 0)}, func(e E) error {
		page = append(page, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(page) == 0 && after == 0 && limit > 0 {
		return nil, noStream(id)
	}
	return page, nil
}

func (s Streams[S, E]) stateBy(id string, fold func(store[S, E]) (folded[S], error)) (S, error) {
	var none S
	opened, err := s.open()
	if err != nil {
		return none, err
	}
	f, err := fold(opened)
	if err != nil {
		return none, err
	}
	if f.last.Version == 0 {
		return none, noStream(id)
	}
	return f.state, nil
}

// span says where reading ends: after a version, or after a number of events.
type span struct{ through, limit int64 }

const unlimited = math.MaxInt64

// load folds a whole stream. A short one takes one query. For a long one, it looks for a snapshot.
func (s store[S, E]) load(ctx context.Context, q postgres.Querier, id string) (folded[S], error) {
	f, err := s.fold(ctx, q, id, folded[S]{}, span{through: unlimited, limit: snapshotEvery})
	if err != nil || f.applied < snapshotEvery {
		return f, err
	}
	snapshot, found, err := s.readSnapshot(ctx, q, id)
	if err != nil {
		return folded[S]{}, err
	}
	if found {
		f = snapshot
	}
	return s.fold(ctx, q, id, f, span{through: unlimited, limit: unlimited})
}

// fold goes on from f.
func (s store[S, E]) fold(ctx context.Context, q postgres.Querier, id string, f folded[S], to span) (folded[S], error) {
	err := s.read(ctx, q, id, f.last.Version, to, func(e E) (err error) {
		f, err = s.apply(f, e)
		return err
	})
	return f, err
}

// read visits events one at a time, so a stream need not fit into memory.
func (s store[S, E]) read(
	ctx context.Context, q postgres.Querier, id string, after int64, to span, visit func(E) error,
) error {
	query := fmt.Sprintf(`
		SELECT %[2]s::text, version, at, %[3]s FROM %[1]s
		WHERE %[2]s = $1 AND version > $2::bigint AND version <= $3::bigint ORDER BY version LIMIT $4`,
		s.events, s.key, list(s.event.names("")))
	var h Header
	event := newCells(s.event)
	targets := append([]any{&h.Stream, &h.Version, &h.At}, event...)

	err := postgres.EachRow(ctx, q, func(row *sql.Rows) error {
		if err := row.Scan(targets...); err != nil {
			return err
		}
		h.At = h.At.UTC()
		return visit(withHeader(recordOf[E](event, s.event), h))
	}, query, id, after, to.through, to.limit)
	if err != nil {
		return s.readError(id, err)
	}
	return nil
}

// versionAt is the last version before the first event that is later than a time.
func (s store[S, E]) versionAt(ctx context.Context, q postgres.Querier, id string, at time.Time) (int64, error) {
	query := fmt.Sprintf(`
		SELECT coalesce(min(version) FILTER (WHERE at > $2) - 1, max(version), 0) FROM %s WHERE %s = $1`, s.events, s.key)
	version, err := postgres.One[int64](ctx, q, query, id, asStoredTime(at))
	if err != nil {
		return 0, s.readError(id, err)
	}
	return version, nil
}
