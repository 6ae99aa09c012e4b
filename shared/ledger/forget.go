package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// To forget a subject is to erase the bytes of its messages, and to leave a
// tombstone: a row that says so. Receipts and evidence stay. A message that
// comes later finds the tombstone, is erased as well, and reaches no handler.

// isErased is SQL about a row of ledger_inbox.
const isErased = `(length(payload) = 0 AND size > 0)`

const forgottenReason = "its subject was forgotten"

// Forget erases the messages of one type that are certainly about a subject, and says how many.
// [Ledger.Doubtful] lists those that only mention it. Forget waits a bounded time
// for the messages that a running contract has yet to try. It drops those that wait for a retry.
//
// also, unless nil, runs in the same transaction: there the caller deletes what its handlers
// have stored, and records the operation. Its error undoes it all, except that
// sql.ErrNoRows says "I know no such subject", and counts only if the ledger knows none either.
func (l *Ledger) Forget(ctx context.Context, eventType, subject string, also func(*sql.Tx) error) (int64, error) {
	f := forgetting{ledger: l, eventType: eventType, subject: events.CanonicalSubject(subject), also: also}
	mentions, err := l.mentions(ctx, eventType, f.subject)
	if err != nil {
		return 0, err
	}
	f.mentions = mentions

	var erased int64
	err = retention.Await(ctx, func() (obstacle string, err error) {
		err = pgtx.RunLocked(pgtx.With(ctx, pgtx.ByIndex), l.db, betweenBatches, func(tx *sql.Tx) error {
			erased, obstacle, err = f.try(ctx, tx)
			return err
		})
		return obstacle, err
	})
	if err != nil {
		return 0, err
	}
	if len(mentions.doubtful) > 0 {
		l.config.Log.Warn("forget has kept unreadable messages that mention the subject; a person must look at them",
			"subject", f.subject, "messages", len(mentions.doubtful))
	}

	// A digest would confirm a guess at the data. No index finds these, so this is not done under the lock.
	err = postgres.Exec(ctx, l.db, `DELETE FROM ledger_pruned WHERE subject = $1 OR any_case AND subject = $2`,
		f.subject, strings.ToLower(f.subject))
	return erased, err
}

// forgetting is one call of Forget.
type forgetting struct {
	ledger             *Ledger
	eventType, subject string
	also               func(*sql.Tx) error
	mentions           mentions
}

// try changes nothing if there is an obstacle: somebody who still needs one of the messages.
func (f forgetting) try(ctx context.Context, tx *sql.Tx) (erased int64, obstacle string, err error) {
	numbers, err := f.ledger.storedUnder(ctx, tx, f.eventType, f.subject)
	if err != nil {
		return 0, "", err
	}
	numbers = union(numbers, f.mentions.certain)

	obstacle, err = stillNeeded(ctx, tx, numbers)
	if err != nil || obstacle != "" {
		return 0, obstacle, err
	}
	if err := f.runAlso(ctx, tx, len(numbers)+len(f.mentions.doubtful) > 0); err != nil {
		return 0, "", err
	}
	if err := addTombstone(ctx, tx, f.eventType, f.subject); err != nil {
		return 0, "", err
	}
	return int64(len(numbers)), "", erase(ctx, tx, f.subject, numbers)
}

// runAlso refuses a subject that neither the caller nor the ledger knows.
func (f forgetting) runAlso(ctx context.Context, tx *sql.Tx, hasMessages bool) error {
	if f.also == nil {
		return nil
	}
	if err := f.also(tx); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	_, err := postgres.One[bool](ctx, tx, `
		SELECT true WHERE $3
		OR EXISTS (SELECT FROM ledger_inbox WHERE subject IN ($1, $2) AND (any_case OR subject = $1))
		OR EXISTS (SELECT FROM ledger_forgotten WHERE subject IN ($1, $2) AND (any_case OR subject = $1))`,
		f.subject, strings.ToLower(f.subject), hasMessages)
	return problem.IfNoRows(err, "no user "+text.Short(f.subject, 80))
}

// stillNeeded names somebody who waits for the bytes of these messages, or is empty.
func stillNeeded(ctx context.Context, tx *sql.Tx, numbers []int64) (string, error) {
	return postgres.One[string](ctx, tx, `
		SELECT coalesce(
			(SELECT name || ' has yet to handle a message about this user'
			 FROM ledger_queue JOIN ledger_contracts c ON name = consumer
			 WHERE inbox = ANY ($1) AND `+isUntried+` AND `+isLive+` LIMIT 1),
			(SELECT name || ' still owes an external call about this user'
			 FROM ledger_intents JOIN ledger_contracts ON name = consumer
			 WHERE inbox = ANY ($1) AND state IN ('pending', 'calling') AND retired_at IS NULL LIMIT 1),
			'')`, postgres.List(numbers))
}

// erase empties rows of the inbox, and removes whatever may quote them or lead back to them.
func erase(ctx context.Context, tx *sql.Tx, subject string, numbers []int64) error {
	if err := postgres.Exec(ctx, tx, beginRemoving); err != nil {
		return err
	}
	quoteNothing := []string{string(Recorded), string(Suppressed), string(AlreadyPresent), string(LeftToAnother)}
	err := postgres.Exec(ctx, tx, `
		WITH evidence AS (
			UPDATE ledger_evidence SET reason = 'erased: ' || $3 WHERE inbox = ANY ($1) AND decision <> ALL ($4)
		), parked AS (
			UPDATE ledger_parked
			SET reason = 'erased: ' || $3, state = CASE state WHEN 'open' THEN 'discarded' ELSE state END
			WHERE inbox = ANY ($1)
		), queued AS (
			DELETE FROM ledger_queue WHERE inbox = ANY ($1)
		), calls AS (
			UPDATE ledger_intents SET state = 'parked' WHERE inbox = ANY ($1) AND state IN ('pending', 'calling')
		), headers AS (
			DELETE FROM ledger_headers
			WHERE digest = ANY (ARRAY(SELECT digest FROM ledger_inbox WHERE number = ANY ($1)))
		)
		UPDATE ledger_inbox
		SET payload = '', size = 1, subject = $2, any_case = false,
			digest = substring(sha256(int8send(number)) FOR 16)
		WHERE number = ANY ($1)`,
		postgres.List(numbers), subject, forgottenReason, postgres.List(quoteNothing))
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, endRemoving)
}
