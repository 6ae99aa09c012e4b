package eventstore

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/postgres"
)

// PutBack stores an event again that a restore has taken from a stream. Its Header says
// where it was. Nothing is decided: the event has happened, and others have been told.
//
// Earlier events may still be missing, and may come back later, under higher versions.
// If another event has taken the version meanwhile, this one goes to the end of the stream.
func (s Streams[S, E]) PutBack(ctx context.Context, tx *sql.Tx, e E) error {
	opened, err := s.open()
	if err != nil {
		return err
	}
	h := e.header()
	if h.Stream == "" || h.Version < 1 || h.At.IsZero() {
		return fmt.Errorf("an event that is put back into %s needs a Header with its Stream, Version and At", s.Table)
	}
	if err := opened.putBack(ctx, tx, e); err != nil {
		return fmt.Errorf("put an event back into %s: %w", s.Table, err)
	}
	return nil
}

func (s store[S, E]) putBack(ctx context.Context, tx *sql.Tx, e E) error {
	h := e.header()
	locked, err := s.lock(ctx, tx, h.Stream)
	if err != nil {
		return err
	}
	type place struct {
		IsTaken bool
		Last    int64
	}
	p, err := postgres.One[place](ctx, tx, fmt.Sprintf(`
		SELECT EXISTS (SELECT FROM %[1]s WHERE %[2]s = $1 AND version = $2::bigint),
		       (SELECT coalesce(max(version), 0) FROM %[1]s WHERE %[2]s = $1)`, s.events, s.key), h.Stream, h.Version)
	if err != nil {
		return err
	}
	if p.IsTaken {
		h.Version = p.Last + 1
	}
	if h.Version < p.Last { // the snapshot may have passed over this version
		if err := s.dropSnapshot(ctx, tx, h.Stream); err != nil {
			return err
		}
	}

	h.At = asStoredTime(h.At)
	var args arguments
	insert := s.insertEvent(&args, withHeader(withStoredTimes(e, s.event), h))
	if err := postgres.Exec(ctx, tx, insert, args...); err != nil {
		return err
	}
	return s.refold(ctx, tx, h.Stream, locked)
}

// refold brings a stream's row up to its events.
func (s store[S, E]) refold(ctx context.Context, tx *sql.Tx, id string, locked bool) error {
	f, err := s.load(ctx, tx, id)
	if err != nil {
		return err
	}
	var args arguments
	statement := s.storeState(&args, id, f.state, "true", locked)
	stored, err := postgres.Changed(ctx, tx, statement, args...)
	if err != nil {
		return err
	}
	if !stored && !locked { // another writer has begun the stream, and now its row can be locked
		if _, err := s.lock(ctx, tx, id); err != nil {
			return err
		}
		return s.refold(ctx, tx, id, true)
	}
	return s.saveSnapshotIfDue(ctx, tx, f)
}
