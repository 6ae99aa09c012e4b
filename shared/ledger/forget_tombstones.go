package ledger

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/postgres"
)

func addTombstone(ctx context.Context, tx *sql.Tx, eventType, subject string) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_forgotten (subject, topic, any_case) VALUES ($1, $2, false) ON CONFLICT DO NOTHING`,
		subject, eventType)
}

// skipForgotten erases and suppresses the deliveries whose subject has a tombstone.
func (b batch) skipForgotten(ctx context.Context, tx *sql.Tx, outcomes []*outcome) error {
	subjects := make([]string, len(b.deliveries))
	for i, d := range b.deliveries {
		subjects[i] = d.about
		if d.about == "" {
			subjects[i] = b.ledger.subjectOf(d)
		}
	}
	forgotten, err := postgres.Select[int](ctx, tx, `
		SELECT n - 1 FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS m (exact, lowered, type, n)
		WHERE (
			SELECT true FROM ledger_forgotten
			WHERE subject IN (exact, lowered) AND (any_case OR subject = exact) AND topic IN ($4, type) LIMIT 1)`,
		postgres.List(subjects),
		postgres.Array(subjects, strings.ToLower),
		postgres.Array(b.deliveries, func(d *delivery) string { return d.Type }),
		b.deliveries[0].topic)
	if err != nil {
		return err
	}

	for _, i := range forgotten {
		d := b.deliveries[i]
		d.forgotten = true
		if err := erase(ctx, tx, subjects[i], []int64{d.inbox}); err != nil {
			return err
		}
	}
	for _, o := range outcomes {
		if o.forgotten {
			o.set(Suppressed, forgottenReason)
		}
	}
	return nil
}
