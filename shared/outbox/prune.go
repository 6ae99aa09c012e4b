package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/removal"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// waitsForBus is SQL about the row o of outbox.
const waitsForBus = `(unsent OR (SELECT true FROM outbox_resends WHERE number = o.number) IS NOT NULL)`

// noResends is a lock that keeps a resend from choosing a row while it is deleted. New messages go on.
const noResends = `outbox_resends IN SHARE MODE`

// prune removes old rows that the bus has taken.
func (o *Outbox) prune(ctx context.Context, run *retention.Run) error {
	part := retention.Part{What: "outbox", Why: "not sent yet, or refused by the bus"}
	spared := slices.Sorted(maps.Keys(run.Spared))
	for _, topic := range spared {
		part.Why += "; or of " + topic + ", since " + run.Spared[topic]
	}
	old, err := postgres.One[struct{ Last, Count int64 }](ctx, o.DB, `SELECT coalesce(max(number), 0), count(*) FROM outbox WHERE created_at < $1`, run.Before)
	for after := int64(0); err == nil && after < old.Last; {
		var piece struct{ Last, Count int64 }
		err = pgtx.RunLocked(pgtx.With(ctx, pgtx.ByIndex), o.DB, noResends, func(tx *sql.Tx) (err error) {
			piece, err = postgres.One[struct{ Last, Count int64 }](ctx, tx, `
				WITH piece AS (
					SELECT number FROM outbox o WHERE number > $2 AND number <= $3 AND created_at < $1 AND topic <> ALL ($6)
					AND NOT `+waitsForBus+` AND (SELECT true FROM outbox_set_aside WHERE number = o.number) IS NULL ORDER BY number LIMIT $4
				), gone AS (
					DELETE FROM outbox WHERE NOT $5 AND number = ANY (ARRAY(TABLE piece)) RETURNING topic
				), counted AS (
					INSERT INTO outbox_pruned AS p SELECT topic, count(*), $1 FROM gone GROUP BY topic
					ON CONFLICT (topic) DO UPDATE SET messages = p.messages + excluded.messages, before = greatest(p.before, $1)
				) SELECT coalesce(max(number), $3), count(*) FROM piece`, run.Before, after, old.Last, limits.BatchMessages, run.DryRun, postgres.List(spared))
			return err
		})
		after, part.Removed = piece.Last, part.Removed+piece.Count
		run.Advance(piece.Count)
	}
	part.Kept = old.Count - part.Removed
	run.Report(part)
	return err
}

// pruneBus is for the topics that this service has published to.
func (o *Outbox) pruneBus(ctx context.Context, run *retention.Run) error {
	topics, err := postgres.Select[string](ctx, o.DB, `SELECT topic FROM outbox WHERE NOT unsent UNION SELECT topic FROM outbox_pruned ORDER BY 1`)
	for i := 0; i < len(topics) && err == nil; i++ {
		if bus.Check(topics[i], 0) == nil {
			err = removal.Topic{Bus: inspect.Of(o.Bus), Name: topics[i]}.Prune(ctx, run)
		}
	}
	return err
}

// gone says in sentences what a resend cannot send any more. user and since are its choice, if it has one.
func (o *Outbox) gone(ctx context.Context, user string, since *operation.Time) (sentences []string, _ error) {
	type pruned struct {
		Topic    string
		Messages int64
		Before   time.Time
	}
	err := postgres.Each(ctx, o.DB, func(p pruned) {
		sentences = append(sentences, fmt.Sprintf("prune has removed %s of %s from before %s", text.Count(p.Messages, "message"), p.Topic, operation.Stamp(p.Before)))
	}, `SELECT topic, messages, before FROM outbox_pruned WHERE before > coalesce($1::timestamptz, '-infinity') ORDER BY topic`, since.SQL())
	if err != nil {
		return nil, err
	}
	forgotten, err := postgres.One[int64](ctx, o.DB, `SELECT count(*) FROM outbox_forgotten WHERE $1 IN ('', subject)`, user)
	if forgotten > 0 {
		sentences = append(sentences, "forget has erased the messages about "+text.Count(forgotten, "user"))
	}
	return sentences, err
}
