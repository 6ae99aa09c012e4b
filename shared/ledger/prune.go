package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
)

// isNoForget is SQL about a row of ledger_inbox. A user.forgotten stays, with its evidence, as the proof of an erasure.
const isNoForget = `topic <> '` + events.UserForgottenType + `'`

// prunable is SQL about the row i of ledger_inbox: nothing has happened to it since $1, and nobody waits for its bytes.
const prunable = `received_at < $1 AND ` + isNoForget + `
	AND (SELECT true FROM ledger_evidence WHERE inbox = i.number AND at >= $1 LIMIT 1) IS NULL
	AND (SELECT true FROM ledger_parked WHERE inbox = i.number AND state = 'open' LIMIT 1) IS NULL
	AND (SELECT true FROM ledger_queue WHERE inbox = i.number LIMIT 1) IS NULL
	AND (SELECT true FROM ledger_intents WHERE inbox = i.number AND state IN ('pending', 'calling') LIMIT 1) IS NULL`

// betweenBatches is a lock that waits for the batches under way, and makes new ones wait.
const betweenBatches = `ledger_contracts IN EXCLUSIVE MODE`

// The append-only triggers of the inbox and the evidence open for a transaction that says so.
const (
	beginRemoving = `SET LOCAL ledger.removing = on;`
	endRemoving   = `SET LOCAL ledger.removing = off;`
)

// Prune is the ledger's retention.Step. It removes old messages with their
// evidence. Their receipts stay, so a repeat is still skipped.
func (l *Ledger) Prune(ctx context.Context, run *retention.Run) error {
	old, err := postgres.One[struct{ Last, Count int64 }](ctx, l.db,
		`SELECT coalesce(max(number), 0), count(*) FROM ledger_inbox WHERE received_at < $1 AND `+isNoForget, run.Before)
	if err != nil {
		return err
	}
	removed, err := l.pruneUntil(pgtx.With(ctx, pgtx.ByIndex), run, old.Last)
	run.Report(retention.Part{
		What:    "messages and their evidence",
		Removed: removed,
		Kept:    old.Count - removed,
		Why:     "parked, queued, owed an external call, or delivered again since",
	})
	return err
}

// pruneUntil goes through the inbox in pieces, as far as a number.
func (l *Ledger) pruneUntil(ctx context.Context, run *retention.Run, last int64) (total int64, _ error) {
	for after := int64(0); after < last; {
		piece, err := postgres.Select[int64](ctx, l.db, `
			SELECT number FROM (
				SELECT number, sum(length(payload)) OVER (ORDER BY number) AS bytes FROM ledger_inbox i
				WHERE `+prunable+` AND number > $2 AND number <= $3 ORDER BY number LIMIT $4
			) next WHERE bytes <= $5 ORDER BY number`,
			run.Before, after, last, limits.BatchMessages, limits.BatchBytes)
		if err != nil || len(piece) == 0 {
			return total, err
		}
		removed, err := l.prunePiece(ctx, run, piece)
		if err != nil {
			return total, err
		}
		total += removed
		run.Advance(removed)
		after = piece[len(piece)-1]
	}
	return total, nil
}

// prunePiece reads the messages before it takes the lock, and so checks again under the lock that each may go.
func (l *Ledger) prunePiece(ctx context.Context, run *retention.Run, numbers []int64) (removed int64, _ error) {
	if run.DryRun {
		return int64(len(numbers)), nil
	}
	piece, err := l.load(ctx, l.db, numbers)
	if err != nil {
		return 0, err
	}
	contents := joined(piece, func(d *delivery) []byte { return contentDigest(d.Envelope) })
	removing := pgtx.With(ctx, pgtx.ByIndex+beginRemoving)
	err = pgtx.RunLocked(removing, l.db, betweenBatches, func(tx *sql.Tx) (err error) {
		removed, err = postgres.One[int64](ctx, tx, `
			WITH gone AS (
				DELETE FROM ledger_inbox i WHERE number = ANY ($2) AND `+prunable+`
				RETURNING number, id, source, digest, topic, subject, any_case, `+isErased+` AS erased
			), evidence AS (
				DELETE FROM ledger_evidence WHERE inbox = ANY (ARRAY(SELECT number FROM gone))
			), parked AS (
				DELETE FROM ledger_parked WHERE inbox = ANY (ARRAY(SELECT number FROM gone))
			), digests AS (
				INSERT INTO ledger_pruned (inbox, content, subject, any_case)
				SELECT number, substring($3::bytea FROM n::int * 16 - 15 FOR 16), subject, any_case
				FROM gone g JOIN unnest($2::bigint[]) WITH ORDINALITY AS k (number, n) USING (number)
				WHERE NOT erased AND (
					SELECT true FROM ledger_receipts WHERE id = g.id AND source = g.source AND inbox = g.number LIMIT 1)
				ON CONFLICT (inbox) DO UPDATE
				SET content = excluded.content, subject = excluded.subject, any_case = excluded.any_case
			), counted AS (
				INSERT INTO ledger_gone AS t (topic, pruned, before)
				SELECT topic, count(*), $1 FROM gone GROUP BY topic
				ON CONFLICT (topic) DO UPDATE SET pruned = t.pruned + excluded.pruned, before = greatest(t.before, $1)
			), headers AS (
				DELETE FROM ledger_headers WHERE digest = ANY (ARRAY(SELECT digest FROM gone))
			)
			SELECT count(*) FROM gone`,
			run.Before, postgres.Array(piece, func(d *delivery) int64 { return d.inbox }), contents)
		return err
	})
	return removed, err
}

// contentDigest stands in for a pruned message. Two messages have the same one unless difference tells them apart.
// It is stored, so its form must not change.
func contentDigest(e events.Envelope) []byte {
	content := fmt.Appendf(nil, "%q %d %q %s",
		e.Type, e.SchemaVersion, strings.ToLower(e.Subject), []byte(canonical(e.Data)))
	sum := sha256.Sum256(content)
	return sum[:len(digest{})]
}
