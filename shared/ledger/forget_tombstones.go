package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// scope is the messages that one forget is for: those of a type or, with AnyType, all but the kept ones.
type scope struct {
	eventType string
	kept      []string
}

func (l *Ledger) scope(eventType string) scope {
	return scope{eventType: eventType, kept: append([]string{events.UserForgottenType}, l.forgetting.Keep...)}
}

// inScope is SQL about a row of ledger_inbox. It takes the parameters that hold a scope's two fields.
func inScope(eventType, kept string) string {
	return fmt.Sprintf(`(%[1]s IN (topic, type) OR %[1]s = '%[3]s' AND topic <> ALL (%[2]s))`, eventType, kept, AnyType)
}

// addTombstones also names each topic that AnyType stands for today, so that a replay can say what it lacks.
func addTombstones(ctx context.Context, tx *sql.Tx, of scope, subject string) (isNew bool, _ error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO ledger_forgotten (subject, topic, any_case)
		SELECT $1, topic, false FROM (
			SELECT $2::text AS topic
			UNION SELECT topic FROM ledger_contracts WHERE $2 = '`+AnyType+`' AND topic <> ALL ($3)
		) topics ON CONFLICT DO NOTHING`,
		subject, of.eventType, postgres.List(of.kept))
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
	forgotten, err := b.findTombstones(ctx, tx, subjects)
	if err != nil {
		return err
	}

	for _, i := range forgotten {
		if err := b.ledger.eraseLate(ctx, tx, subjects[i], b.deliveries[i]); err != nil {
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

// findTombstones returns the indexes of the deliveries that have one.
func (b batch) findTombstones(ctx context.Context, tx *sql.Tx, subjects []string) ([]int, error) {
	topics := []string{b.deliveries[0].topic}
	if !slices.Contains(b.ledger.scope(AnyType).kept, topics[0]) {
		topics = append(topics, AnyType)
	}
	return postgres.Select[int](ctx, tx, `
		SELECT n - 1 FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS m (exact, lowered, type, n)
		WHERE (
			SELECT true FROM ledger_forgotten
			WHERE subject IN (exact, lowered) AND (any_case OR subject = exact) AND (topic = ANY ($4) OR topic = type)
			LIMIT 1)`,
		postgres.List(subjects),
		postgres.Array(subjects, strings.ToLower),
		postgres.Array(b.deliveries, func(d *delivery) string { return d.Type }),
		postgres.List(topics))
}

func (l *Ledger) eraseLate(ctx context.Context, tx *sql.Tx, subject string, d *delivery) error {
	d.forgotten = true
	if err := erase(ctx, tx, subject, []int64{d.inbox}); err != nil {
		return err
	}
	if l.forgetting.OnLate == nil {
		return nil
	}
	return l.forgetting.OnLate(ctx, tx, subject)
}
