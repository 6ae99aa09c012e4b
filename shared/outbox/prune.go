package outbox

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
)

// waitsForBus is SQL about the row o of outbox.
const waitsForBus = `(unsent OR (SELECT true FROM outbox_resends WHERE number = o.number) IS NOT NULL)`

// isNoForget is SQL about a row of outbox. A user.forgotten is never pruned: a new bus must get it too.
const isNoForget = `topic <> '` + events.UserForgottenType + `'`

// noResends is a lock that keeps a resend from choosing a row while it is deleted. New messages go on.
const noResends = `outbox_resends IN SHARE MODE`

// extent is some rows of the outbox: how many, and the highest of their numbers.
type extent struct{ Count, Last int64 }

// Prune is the outbox's retention.Step. It removes old rows that the publisher has taken.
func (o *Outbox) Prune(ctx context.Context, run *retention.Run) error {
	part := retention.Part{What: "outbox", Why: "not sent yet, or refused by the bus"}
	spared := slices.Sorted(maps.Keys(run.Spared))
	for _, topic := range spared {
		part.Why += "; or of " + topic + ", since " + run.Spared[topic]
	}
	old, err := postgres.One[extent](ctx, o.db, `
		SELECT count(*), coalesce(max(number), 0) FROM outbox WHERE created_at < $1 AND `+isNoForget, run.Before)
	if err != nil {
		return err
	}
	for after := int64(0); after < old.Last; {
		piece, err := o.prunePiece(ctx, run, spared, after, old.Last)
		if err != nil {
			return err
		}
		after = piece.Last
		part.Removed += piece.Count
		run.Advance(piece.Count)
	}
	part.Kept = old.Count - part.Removed
	run.Report(part)
	return nil
}

func (o *Outbox) prunePiece(
	ctx context.Context, run *retention.Run, spared []string, after, last int64,
) (piece extent, err error) {
	err = pgtx.RunLocked(pgtx.With(ctx, pgtx.ByIndex), o.db, noResends, func(tx *sql.Tx) error {
		piece, err = postgres.One[extent](ctx, tx, `
			WITH piece AS (
				SELECT number FROM outbox o WHERE number > $2 AND number <= $3 AND created_at < $1 AND topic <> ALL ($6)
				AND `+isNoForget+` AND NOT `+waitsForBus+`
				AND (SELECT true FROM outbox_set_aside WHERE number = o.number) IS NULL
				ORDER BY number LIMIT $4
			), gone AS (
				DELETE FROM outbox WHERE NOT $5 AND number = ANY (ARRAY(TABLE piece)) RETURNING topic
			), counted AS (
				INSERT INTO outbox_pruned AS p SELECT topic, count(*), $1 FROM gone GROUP BY topic
				ON CONFLICT (topic) DO UPDATE SET messages = p.messages + excluded.messages, before = greatest(p.before, $1)
			)
			SELECT count(*), coalesce(max(number), $3) FROM piece`,
			run.Before, after, last, limits.BatchMessages, run.DryRun, postgres.List(spared))
		return err
	})
	return piece, err
}

// Topics lists those that the outbox has published to.
func (o *Outbox) Topics(ctx context.Context) ([]string, error) {
	topics, err := postgres.Select[string](ctx, o.db, `
		SELECT topic FROM outbox WHERE NOT unsent UNION SELECT topic FROM outbox_pruned ORDER BY 1`)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(topics, func(topic string) bool { return checkSendable(topic, 0) != nil }), nil
}
