package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"

	"example.com/bonuslab/shared/postgres"
)

// forecast is a dry run. It judges each batch for real and rolls it back, so
// it holds no lock for long. A rollback forgets the earlier batches, though:
// those of their messages that bear on this one are judged again in front of it.
type forecast struct{ conn *sql.Conn }

var errRollBack = errors.New("a dry run commits nothing")

func (l *Ledger) newForecast(ctx context.Context) (*forecast, error) {
	conn, err := l.s.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	f := &forecast{conn}
	err = postgres.Exec(ctx, conn, `
		CREATE TEMPORARY TABLE foreseen (inbox bigint, id text COLLATE "C", subject text COLLATE "C");
		CREATE INDEX ON foreseen (id);
		CREATE INDEX ON foreseen (subject, inbox)`)
	if err != nil {
		f.close()
	}
	return f, err
}

// close ends the connection instead of returning it, and its table with it.
func (f *forecast) close() { _ = f.conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (f *forecast) judge(ctx context.Context, h hearing) ([]*verdict, error) {
	var verdicts []*verdict
	for _, a := range h.arrivals {
		verdicts = append(verdicts, h.consumers[0].examine(a))
	}
	bearing, err := postgres.Select[int64](ctx, f.conn, `
		SELECT f.inbox FROM unnest($1::text[], $2::text[]) AS k (id, subject), LATERAL (
			SELECT inbox FROM foreseen WHERE id = k.id
			UNION SELECT min(inbox) FROM foreseen WHERE subject = k.subject) f
		WHERE f.inbox IS NOT NULL`, ids(verdicts), subjects(verdicts))
	if err != nil {
		return nil, err
	}
	earlier, err := load(ctx, f.conn, bearing)
	if err != nil {
		return nil, err
	}
	h.arrivals = slices.Concat(earlier, h.arrivals)
	err = hear(ctx, f.conn, func(ctx context.Context, tx *sql.Tx, pieces int) error {
		h.pieces = pieces
		if verdicts, err = h.judge(ctx, tx); err != nil {
			return err
		}
		return errRollBack
	})
	if !errors.Is(err, errRollBack) {
		return nil, err
	}
	verdicts = verdicts[len(earlier):]
	receipted := slices.DeleteFunc(slices.Clone(verdicts), func(v *verdict) bool {
		return v.decision != Recorded && v.decision != AlreadyPresent
	})
	return verdicts, postgres.Exec(ctx, f.conn, `INSERT INTO foreseen SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[])`,
		inboxes(receipted), ids(receipted), subjects(receipted))
}

func subjects(vs []*verdict) driver.Valuer {
	return postgres.Array(vs, func(v *verdict) string { return v.about })
}
