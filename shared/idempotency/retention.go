package idempotency

import (
	"context"
	"database/sql"
	"errors"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
)

// A key's row is never deleted: without it, a repeat would do the work again. Its answer becomes this refusal.
const gone = `{"refusal":{"title":"Gone","status":410,"detail":"this key was used before; its answer is gone"}}`

// Prune is the retention.Step that removes old answers.
func Prune(db *sql.DB) retention.Step {
	return func(ctx context.Context, run *retention.Run) (err error) {
		part := retention.Part{What: "stored answers"}
		type page struct {
			Last    Key
			Removed int64
		}
		for piece := (page{}); err == nil; {
			piece, err = postgres.One[page](pgtx.With(ctx, pgtx.ByIndex), db, `
				WITH piece AS (
					SELECT key, scope, at < $1 AND answer <> $2 AS old FROM idempotency_keys
					WHERE (key, scope) > ($3, $4) ORDER BY key, scope LIMIT $5
				), emptied AS (
					UPDATE idempotency_keys k SET answer = $2 FROM piece p WHERE NOT $6 AND old AND (k.key, k.scope) = (p.key, p.scope)
				) SELECT scope, key, (SELECT count(*) FROM piece WHERE old) FROM piece ORDER BY key DESC, scope DESC LIMIT 1`,
				run.Before, gone, piece.Last.Value, piece.Last.Scope, limits.BatchMessages, run.DryRun)
			part.Removed += piece.Removed
			run.Advance(piece.Removed)
		}
		if run.Report(part); errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	}
}

// emptied is SQL that removes the answer of some rows, and their request's digest, which would confirm a guess.
func emptied(where string) string {
	return `WITH emptied AS (
		UPDATE idempotency_keys SET answer = $1, request = '', subject = '' WHERE ` + where + ` RETURNING 1
	) SELECT count(*) FROM emptied`
}

// Forget removes the answers about a subject, and says how many. A service does that when it forgets a user.
func Forget(ctx context.Context, tx *sql.Tx, subject string) (int64, error) {
	return postgres.One[int64](ctx, tx, emptied(`subject = $2 AND subject <> ''`), gone, events.CanonicalSubject(subject))
}

// ForgetRequests is Forget for the answers of releases up to 682f410, which have no subject.
func ForgetRequests[In any](ctx context.Context, tx *sql.Tx, scope string, requests ...In) (_ int64, err error) {
	digests := make([][]byte, len(requests))
	for i, request := range requests {
		digests[i], err = digestOf(request)
		if err != nil {
			return 0, err
		}
	}
	return postgres.One[int64](ctx, tx, emptied(`subject IS NULL AND request = ANY ($3) AND scope = $2`),
		gone, scope, postgres.List(digests))
}
