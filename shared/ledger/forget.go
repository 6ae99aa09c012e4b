package ledger

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// To forget a subject is to erase the bytes of its messages, and to leave a
// tombstone: a row that says so. Receipts and evidence stay. A message that
// comes later finds the tombstone, is erased as well, and reaches no handler.

// AnyType stands for every type of message, also one that a later contract reads.
// It leaves out user.forgotten itself, and those that [Forgetting] keeps.
const AnyType = "*"

// isErased is SQL about a row of ledger_inbox.
const isErased = `(length(payload) = 0 AND size > 0)`

const forgottenReason = "its subject was forgotten"

// Forget erases the messages of one type, or of [AnyType], that are certainly about a subject, and says how many.
// [Ledger.Doubtful] lists those that only mention it. What still waits for one of them is
// dropped, and leaves evidence: a queued delivery, a retry, an external call.
//
// also, unless nil, runs in the same transaction: there the caller deletes what its handlers
// have stored, and records the operation. Its error undoes it all, except that
// sql.ErrNoRows says "I know no such subject", and counts only if the ledger knows none either.
func (l *Ledger) Forget(ctx context.Context, eventType, subject string, also func(*sql.Tx) error) (int64, error) {
	subject = events.CanonicalSubject(subject)
	var done erasure
	err := pgtx.RunPatiently(ctx, l.db, lockContracts, "the subject's rows", func(tx *sql.Tx) (err error) {
		done, err = l.forget(ctx, tx, eventType, subject)
		if err != nil || also == nil {
			return err
		}
		err = also(tx)
		if errors.Is(err, sql.ErrNoRows) && done.isKnown {
			return nil
		}
		return problem.IfNoRows(err, "no user "+text.Short(subject, 80))
	})
	if err != nil {
		return 0, err
	}
	return done.messages, nil
}

// erasure is what the ledger has found and done, in one call of forget.
type erasure struct {
	messages     int64
	doubtful     []int64 // by their numbers in the inbox
	isKnown      bool    // it had a message about the subject, or a tombstone
	newTombstone bool
}

func (l *Ledger) forget(ctx context.Context, tx *sql.Tx, eventType, subject string) (erasure, error) {
	if err := lockOutBatches(ctx, tx, subject); err != nil {
		return erasure{}, err
	}
	of := l.scope(eventType)
	stored, err := l.storedUnder(ctx, tx, of, subject)
	if err != nil {
		return erasure{}, err
	}
	mentions, err := l.mentions(ctx, tx, of, subject)
	if err != nil {
		return erasure{}, err
	}
	isKnown, err := knows(ctx, tx, subject)
	if err != nil {
		return erasure{}, err
	}

	newTombstone, err := addTombstones(ctx, tx, of, subject)
	if err != nil {
		return erasure{}, err
	}
	numbers := slices.Concat(stored, mentions.certain)
	if err := erase(ctx, tx, subject, numbers); err != nil {
		return erasure{}, err
	}
	// The digest of a pruned message would confirm a guess at its data.
	err = postgres.Exec(ctx, tx, `DELETE FROM ledger_pruned WHERE `+isSubject, subject, strings.ToLower(subject))
	if err != nil {
		return erasure{}, err
	}

	if len(mentions.doubtful) > 0 {
		l.config.Log.Warn("forget keeps unreadable messages that mention the subject; a person must look at them",
			"subject", subject, "messages", len(mentions.doubtful))
	}
	return erasure{
		messages:     int64(len(numbers)),
		doubtful:     mentions.doubtful,
		isKnown:      isKnown || len(numbers)+len(mentions.doubtful) > 0,
		newTombstone: newTombstone,
	}, nil
}

// isSubject is SQL about a row that has a subject: it is $1, which in lower case is $2.
const isSubject = `subject IN ($1, $2) AND (any_case OR subject = $1)`

func knows(ctx context.Context, tx *sql.Tx, subject string) (bool, error) {
	return postgres.One[bool](ctx, tx, `
		SELECT EXISTS (SELECT FROM ledger_inbox WHERE `+isSubject+`)
		OR EXISTS (SELECT FROM ledger_forgotten WHERE `+isSubject+`)`,
		subject, strings.ToLower(subject))
}

// erase empties rows of the inbox, and removes whatever may quote them or lead back to them.
func erase(ctx context.Context, tx *sql.Tx, subject string, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	if err := dropWaiting(ctx, tx, numbers); err != nil {
		return err
	}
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

// dropWaiting turns each queued delivery of some messages, and each call that is owed for one, into a row of evidence.
func dropWaiting(ctx context.Context, tx *sql.Tx, numbers []int64) error {
	return postgres.Exec(ctx, tx, `
		WITH queued AS (
			DELETE FROM ledger_queue WHERE inbox = ANY ($1) RETURNING inbox, consumer, $2::text AS reason
		), calls AS (
			UPDATE ledger_intents SET state = 'parked' WHERE inbox = ANY ($1) AND state IN ('pending', 'calling')
			RETURNING inbox, consumer, 'the call is given up: ' || $2
		)
		INSERT INTO ledger_evidence (inbox, consumer, delivery_kind, decision, reason)
		SELECT inbox, consumer, $3, $4, reason FROM (TABLE queued UNION ALL TABLE calls) dropped`,
		postgres.List(numbers), forgottenReason, InitialDelivery, Suppressed)
}
