package core

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// dryRun predicts a replay. It processes each batch for real and rolls it back,
// so it holds no lock for long. A rollback forgets the earlier batches, though.
// So their messages with the same id or subject are processed again in front.
type dryRun struct{ conn *sql.Conn }

var errRollBack = errors.New("a dry run commits nothing")

func (l *Ledger) newDryRun(ctx context.Context) (*dryRun, error) {
	if l.db.Stats().MaxOpenConnections == 1 {
		return nil, problem.Conflict("a dry run needs two connections, and the service's pool allows only one")
	}
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	r := &dryRun{conn}
	err = postgres.Exec(ctx, conn, `
		CREATE TEMPORARY TABLE dry_run (inbox bigint, id text COLLATE "C", subject text COLLATE "C");
		CREATE INDEX ON dry_run (id);
		CREATE INDEX ON dry_run (subject, inbox)`)
	if err != nil {
		r.close()
	}
	return r, err
}

// close ends the connection instead of returning it, and its table with it.
func (r *dryRun) close() { _ = r.conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (r *dryRun) process(ctx context.Context, b batch) ([]*outcome, error) {
	b.after = func(context.Context, *sql.Tx, int, int) error { return errRollBack }
	return b.inParts(ctx, func(part batch) ([]*outcome, error) { return r.predict(ctx, part) })
}

func (r *dryRun) predict(ctx context.Context, b batch) ([]*outcome, error) {
	var outcomes []*outcome
	for _, d := range b.deliveries {
		outcomes = append(outcomes, b.consumers[0].check(d))
	}
	related, err := postgres.Select[int64](ctx, r.conn, `
		SELECT f.inbox FROM unnest($1::text[], $2::text[]) AS k (id, subject), LATERAL (
			SELECT inbox FROM dry_run WHERE id = k.id
			UNION SELECT min(inbox) FROM dry_run WHERE subject = k.subject) f
		WHERE f.inbox IS NOT NULL`, ids(outcomes), subjects(outcomes))
	if err != nil {
		return nil, err
	}
	earlier, err := b.ledger.load(ctx, r.conn, related)
	if err != nil {
		return nil, err
	}
	b.deliveries = slices.Concat(earlier, b.deliveries)
	outcomes, err = b.retryHandlers(ctx, r.conn)
	if !errors.Is(err, errRollBack) {
		return nil, err
	}
	outcomes = outcomes[len(earlier):]
	receipted := slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool {
		return o.decision != Recorded && o.decision != AlreadyPresent
	})
	return outcomes, postgres.Exec(ctx, r.conn, `INSERT INTO dry_run SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[])`,
		inboxes(receipted), ids(receipted), subjects(receipted))
}

func subjects(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.about })
}
