package eventstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/postgres"
)

// Checked is a stream that has been folded from its first event, beside what is stored of its state.
type Checked[S any] struct {
	ID      string
	Version int64 // 0 if there is a row, and no event
	State   S
	Stored  *S     // with only the fields that have columns; nil if the row is missing
	Fault   string // why the row or the snapshot is wrong; empty if both are right

	row []any // what the columns of Stored hold, with nil for NULL
}

const scanPage = 2000

// Scan checks every stream, a page at a time, in the order of their ids. It takes no lock.
// For checks of your own, see gets each of a page's events, in order, before visit gets the page.
func (s Streams[S, E]) Scan(ctx context.Context, db *sql.DB, see func(E), visit func([]Checked[S]) error) error {
	opened, err := s.open()
	if err != nil {
		return err
	}
	var ids []string
	for {
		ids, err = opened.idsAfter(postgres.ByIndex(ctx), db, ids)
		if err != nil || len(ids) == 0 {
			return err
		}
		page, err := opened.check(postgres.ByIndex(ctx), db, ids, see)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
	}
}

// idsAfter is the page of ids, from both tables, that follows another.
func (s store[S, E]) idsAfter(ctx context.Context, db *sql.DB, before []string) ([]string, error) {
	args := arguments{scanPage}
	follows := "true"
	if len(before) > 0 {
		follows = s.key + " > " + args.add(before[len(before)-1])[0]
	}
	ids, err := postgres.Select[string](ctx, db, fmt.Sprintf(`
		(SELECT %[1]s FROM %[2]s WHERE %[4]s ORDER BY 1 LIMIT $1)
		UNION (SELECT DISTINCT %[1]s FROM %[3]s WHERE %[4]s ORDER BY 1 LIMIT $1)
		ORDER BY 1 LIMIT $1`, s.key, s.states, s.events, follows), args...)
	if err != nil {
		return nil, fmt.Errorf("list the streams in %s: %w", s.Table, err)
	}
	return ids, nil
}

func (s store[S, E]) check(ctx context.Context, q postgres.Querier, ids []string, see func(E)) ([]Checked[S], error) {
	page, err := s.foldBesideRows(ctx, q, ids, see)
	if err != nil {
		return nil, fmt.Errorf("check %s: %w", s.Table, err)
	}
	for i := range page {
		page[i].Fault, err = s.findFault(ctx, q, page[i])
		if err != nil {
			return nil, err
		}
	}
	return page, nil
}

// foldBesideRows reads events and rows in one statement, so they are of one moment.
// A stream's row comes beside its first event.
func (s store[S, E]) foldBesideRows(
	ctx context.Context, q postgres.Querier, ids []string, see func(E),
) ([]Checked[S], error) {
	query := fmt.Sprintf(`
		SELECT %[1]s::text, coalesce(e.version, 0), coalesce(e.at, now()), s.%[1]s IS NOT NULL, %[4]s
		FROM (SELECT *, row_number() OVER (PARTITION BY %[1]s ORDER BY version) AS eventstore_place
		      FROM %[2]s WHERE %[1]s = ANY ($1)) e
		FULL JOIN (SELECT *, 1 AS eventstore_place FROM %[3]s WHERE %[1]s = ANY ($1)) s USING (%[1]s, eventstore_place)
		ORDER BY coalesce(e.%[1]s, s.%[1]s), e.version`,
		s.key, s.events, s.states, list(slices.Concat(s.event.names("e."), s.state.names("s."))))
	var h Header
	var hasRow bool
	event, stored := newCells(s.event), newCells(s.state)
	targets := slices.Concat([]any{&h.Stream, &h.Version, &h.At, &hasRow}, event, stored)

	var page []Checked[S]
	err := postgres.EachRow(ctx, q, func(row *sql.Rows) error {
		if err := row.Scan(targets...); err != nil {
			return err
		}
		if len(page) == 0 || page[len(page)-1].ID != h.Stream {
			page = append(page, Checked[S]{ID: h.Stream})
		}
		c := &page[len(page)-1]
		if hasRow {
			c.Stored = new(recordOf[S](stored, s.state))
			c.row = stored.values()
		}
		if h.Version == 0 {
			return nil
		}
		h.At = h.At.UTC()
		e := withHeader(recordOf[E](event, s.event), h)
		f, err := s.apply(folded[S]{state: c.State}, e)
		if err != nil {
			return err
		}
		c.State = f.state
		c.Version = h.Version
		see(e)
		return nil
	}, query, postgres.List(ids))
	return page, err
}
