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
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// waitsForBus is SQL about the row o of outbox.
const waitsForBus = `(unsent OR (SELECT true FROM outbox_resends WHERE number = o.number) IS NOT NULL)`

// isNoForget is SQL about a row of outbox. A user.forgotten is never pruned: a new bus must get it too.
const isNoForget = `topic <> '` + events.UserForgottenType + `'`

// noResends is a lock that keeps a resend from choosing a row while it is deleted. New messages go on.
const noResends = `outbox_resends IN SHARE MODE`

// extent is some rows of the outbox: how many, and the highest of their numbers.
type extent struct{ Count, Last int64 }

// Prune is the outbox's retention.Step. It removes old rows that the publisher has taken,
// and that are not known to be needed if it loses them.
func (o *Outbox) Prune(ctx context.Context, run *retention.Run) error {
	part := retention.Part{What: "outbox", Why: "not sent yet, refused by the bus, or not yet read there"}
	needed, err := o.neededRows(ctx)
	if err != nil {
		return err
	}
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
		piece, err := o.prunePiece(ctx, run, sparing{topics: spared, rows: needed}, after, old.Last)
		if err != nil {
			return err
		}
		after = piece.Last
		part.Removed += piece.Count
		run.Advance(piece.Count)
	}
	part.Kept = old.Count - part.Removed
	run.Report(part)
	if run.DryRun {
		return nil
	}
	return o.pruneBatches(ctx, run.Before, needed)
}

// sparing is what a prune must leave.
type sparing struct {
	topics []string
	rows   string // an int8multirange
}

// neededRows are those that a group has yet to read, and those whose effect has yet to be put back.
func (o *Outbox) neededRows(ctx context.Context) (multirange string, _ error) {
	topics, readUntil, err := o.readByAll(ctx)
	if err != nil {
		return "", problem.Conflict("cannot ask the bus which messages are still needed: " +
			text.Short(err.Error(), 300) + "; it is safe to run this again")
	}
	return postgres.One[string](ctx, o.db, `
		SELECT coalesce(range_agg(rows), '{}')::text FROM (
			SELECT rows FROM outbox_batches JOIN unnest($1::text[], $2::bigint[]) AS r (topic, until) USING (topic)
			WHERE last > until
			UNION ALL SELECT multirange(int8range(number, number, '[]')) FROM outbox_lost
		) needed`, postgres.List(topics), postgres.List(readUntil))
}

// readByAll says, for each topic that has a group, up to which position all groups have read it.
func (o *Outbox) readByAll(ctx context.Context) (topics []string, positions []int64, _ error) {
	readers, canSay := o.publisher.(Readers)
	if !canSay {
		return nil, nil, nil
	}
	if err := o.CheckBus(ctx); err != nil {
		return nil, nil, err
	}
	all, err := postgres.Select[string](ctx, o.db, `SELECT topic FROM outbox_topics`)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range all {
		acked, err := readers.Acked(ctx, topic)
		if err != nil {
			return nil, nil, err
		}
		if len(acked) > 0 {
			topics = append(topics, topic)
			positions = append(positions, slices.Min(slices.Collect(maps.Values(acked))))
		}
	}
	return topics, positions, nil
}

func (o *Outbox) prunePiece(
	ctx context.Context, run *retention.Run, spared sparing, after, last int64,
) (piece extent, err error) {
	err = pgtx.RunLocked(pgtx.With(ctx, pgtx.ByIndex), o.db, noResends, func(tx *sql.Tx) error {
		piece, err = postgres.One[extent](ctx, tx, `
			WITH piece AS (
				SELECT number FROM outbox o WHERE number > $2 AND number <= $3 AND created_at < $1 AND topic <> ALL ($6)
				AND `+isNoForget+` AND NOT `+waitsForBus+` AND NOT number <@ $7::int8multirange
				AND (SELECT true FROM outbox_set_aside WHERE number = o.number) IS NULL
				ORDER BY number LIMIT $4
			), gone AS (
				DELETE FROM outbox WHERE NOT $5 AND number = ANY (ARRAY(TABLE piece)) RETURNING topic
			), counted AS (
				INSERT INTO outbox_pruned AS p SELECT topic, count(*), $1 FROM gone GROUP BY topic
				ON CONFLICT (topic) DO UPDATE SET messages = p.messages + excluded.messages, before = greatest(p.before, $1)
			)
			SELECT count(*), coalesce(max(number), $3) FROM piece`,
			run.Before, after, last, limits.BatchMessages, run.DryRun, postgres.List(spared.topics), spared.rows)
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
