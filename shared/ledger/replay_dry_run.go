package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
)

// dryRun predicts a replay. It processes each batch for real and rolls it back,
// so it holds no lock for long. A rollback forgets the earlier batches, though.
// So their messages with the same id or subject are processed again in front.
type dryRun struct {
	*Ledger
	id string // of its rows in ledger_dry_runs
}

var errRollBack = errors.New("a dry run commits nothing")

// close also deletes what a run that was killed has left.
func (r *dryRun) close(ctx context.Context) {
	err := postgres.Exec(context.WithoutCancel(ctx), r.db,
		`DELETE FROM ledger_dry_runs WHERE run = $1 OR at < now() - interval '7 days'`, r.id)
	if err != nil {
		r.config.Log.Warn("cannot delete the notes of a dry run; a later one will", "error", err)
	}
}

// predict is a try that is rolled back.
func (r *dryRun) predict(ctx context.Context, b batch) ([]*outcome, error) {
	var outcomes []*outcome
	for _, d := range b.deliveries {
		outcomes = append(outcomes, b.consumers[0].check(d))
	}
	related, err := postgres.Select[int64](pgtx.With(ctx, pgtx.ByIndex), r.db, `
		SELECT f.inbox FROM unnest($1::text[], $2::text[]) AS k (id, subject), LATERAL (
			SELECT inbox FROM ledger_dry_runs WHERE run = $3 AND id = k.id
			UNION SELECT min(inbox) FROM ledger_dry_runs WHERE run = $3 AND subject = k.subject) f
		WHERE f.inbox IS NOT NULL`, ids(outcomes), subjects(outcomes), r.id)
	if err != nil {
		return nil, err
	}
	earlier, err := b.ledger.load(ctx, r.db, related)
	if err != nil {
		return nil, err
	}
	for _, d := range earlier {
		d.replayed = true
	}
	b.deliveries = slices.Concat(earlier, b.deliveries)
	b.after = func(context.Context, *sql.Tx) error { return errRollBack }
	outcomes, err = b.tryOnce(ctx)
	if !errors.Is(err, errRollBack) {
		return nil, err
	}
	outcomes = outcomes[len(earlier):]
	receipted := slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool {
		return o.decision != Recorded && o.decision != AlreadyPresent
	})
	return outcomes, postgres.Exec(ctx, r.db, `
		INSERT INTO ledger_dry_runs (run, inbox, id, subject)
		SELECT $1, * FROM unnest($2::bigint[], $3::text[], $4::text[])`,
		r.id, inboxes(receipted), ids(receipted), subjects(receipted))
}

func subjects(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.about })
}
