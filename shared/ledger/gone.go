package ledger

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// gone says in sentences what no replay can bring, of one topic or, if that is empty, of all.
func (l *Ledger) gone(ctx context.Context, topic string) (sentences []string, _ error) {
	type row struct {
		Topic             string
		Pruned, NeverRead int64
		Before            *time.Time
	}
	err := postgres.Each(ctx, l.db, func(r row) {
		if r.NeverRead > 0 {
			sentences = append(sentences, fmt.Sprintf(
				"the bus had pruned the first %s of %s before this service first read it",
				text.Count(r.NeverRead, "message"), r.Topic))
		}
		if r.Pruned > 0 {
			sentences = append(sentences, fmt.Sprintf("prune has removed %s of %s from before %s, with the evidence",
				text.Count(r.Pruned, "message"), r.Topic, operation.Stamp(*r.Before)))
		}
	}, `SELECT topic, pruned, never_read, before FROM ledger_gone WHERE $1 IN ('', topic) ORDER BY topic`, topic)
	return sentences, err
}

// goneFor adds the forgotten messages among those that a replay asks for.
func (l *Ledger) goneFor(ctx context.Context, topic string, s Selection) ([]string, error) {
	forgotten, err := postgres.One[int64](ctx, l.db, `
		SELECT count(*) FROM ledger_forgotten f WHERE topic = $4
		AND ($3 IN ('', subject) OR any_case AND subject = lower($3))
		AND ($2 = '' OR subject IN (SELECT subject FROM ledger_inbox WHERE id = $2 AND source = $1))`,
		s.Source, s.ID, s.User, topic)
	if err != nil {
		return nil, err
	}
	sentences, err := l.gone(ctx, topic)
	if forgotten > 0 {
		sentences = append(sentences, "forget has erased the messages about "+text.Count(forgotten, "user"))
	}
	return sentences, err
}
