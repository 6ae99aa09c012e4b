package ledger

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// External is a call to another system, made once for each key, after the
// commit. What commits with the receipt is an intent: a row that says that the
// call is owed. Ledger.Run makes the calls. Only a replay causes a call for a message
// that the ledger received before the contract first ran, or while it was retired.
func External[T events.Data](receiver Receiver[T]) Effect[T] {
	return Effect[T]{kind: ExternalEffect, receiver: receiver}
}

// Receiver is another system.
type Receiver[T events.Data] struct {
	// Call makes the call. The key is the same on every try: pass it on as the idempotency key.
	// An error means that the outcome is unknown, unless it wraps ErrNotSent, ErrRefused, Later or Permanent.
	Call    func(ctx context.Context, m Message[T], key string) error
	Timeout time.Duration

	// Key says what one call stands for, such as an invoice. Of the messages with one key, the
	// first causes the call, in whichever version of the contract. If nil, the key is the subject.
	Key func(Message[T]) string

	// Idempotent is the receiver's promise that a repeated call does no harm.
	Idempotent bool

	// Skip, unless nil, says which messages need no call.
	Skip func(T) bool
}

// What a Receiver's Call can know about a failure.
var (
	ErrNotSent = errors.New("the receiver did not take the call") // it is tried again
	ErrRefused = errors.New("the receiver refused the call")      // it is parked
)

func (c Contract[T]) call(ctx context.Context, o *outcome, key string) (err error) {
	defer recoverPanic(&err)
	if key == "" { // an unguarded contract stores none
		key = c.callKey(o)
	}
	return c.Effect.receiver.Call(ctx, messageOf[T](o), key)
}

func (c Contract[T]) callKey(o *outcome) string {
	if c.Effect.receiver.Key == nil {
		return events.CanonicalSubject(o.data.Subject())
	}
	return c.Effect.receiver.Key(messageOf[T](o))
}

func (c Contract[T]) skip(data events.Data) bool {
	return c.Effect.receiver.Skip != nil && c.Effect.receiver.Skip(data.(T))
}

// queueCalls is the handler of an external effect.
func (c *consumer) queueCalls(ctx context.Context, tx *sql.Tx, accepted []*outcome) (_ []*outcome, err error) {
	defer recoverPanic(&err)
	accepted = slices.DeleteFunc(slices.Clone(accepted), func(o *outcome) bool {
		skipped := c.skip(o.data)
		if skipped {
			o.reason = "the contract makes no call for this message"
		}
		return skipped
	})
	keys := make([]string, len(accepted))
	for i, o := range accepted {
		keys[i] = c.callKey(o)
		if keys[i] == "" {
			return nil, Permanent(errors.New("the key of its call is empty"))
		}
		if err := text.Check("the key of its call", keys[i], limits.IDBytes); err != nil {
			return nil, Permanent(err)
		}
	}
	queued := map[int64]int{}
	// The WHERE leaves out a call that an earlier release has made under the subject in lower case.
	err = postgres.Each(ctx, tx, func(inbox int64) { queued[inbox]++ }, `
		INSERT INTO ledger_intents (consumer, idempotent, inbox, business_key, state, any_case)
		SELECT $1, $2, inbox, CASE WHEN NOT $3 THEN $4 || ' ' || key END,
			CASE WHEN in_doubt THEN 'calling' ELSE 'pending' END, false
		FROM unnest($5::bigint[], $6::text[], $7::text[], $8::boolean[])
			WITH ORDINALITY AS i (inbox, key, lowered, in_doubt, n)
		WHERE $3 OR $9 OR key = lowered
			OR (SELECT any_case FROM ledger_intents WHERE business_key = $4 || ' ' || lowered) IS NOT TRUE
		ORDER BY key, n
		ON CONFLICT (business_key) DO NOTHING
		RETURNING inbox`,
		c.name, c.idempotent, c.unguarded, c.family(), inboxes(accepted),
		postgres.List(keys), postgres.Array(keys, strings.ToLower),
		postgres.Array(accepted, func(o *outcome) bool { return o.InDoubt }), c.hasOwnKey)
	if err != nil {
		return nil, err
	}

	var effective []*outcome
	for _, o := range accepted {
		if queued[o.inbox] > 0 {
			queued[o.inbox]--
			o.reason = "the intent to call was written"
			effective = append(effective, o)
		}
	}
	return effective, nil
}

// recordCall records the outcome of a call, unless its lease has passed to another worker.
func recordCall(ctx context.Context, tx *sql.Tx, held lease, o *outcome) error {
	state := "sent"
	if o.decision.Parks() {
		state = "parked"
	}
	_, err := postgres.One[int64](ctx, tx, `
		UPDATE ledger_intents SET state = $3 WHERE number = $1 AND attempts = $2 AND state = 'calling' RETURNING number`,
		held.Number, held.Attempts, state)
	if err != nil {
		return err
	}
	if o.decision.Parks() {
		err := postgres.Exec(ctx, tx, `
			INSERT INTO ledger_parked (inbox, consumer, decision, reason, intent) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (inbox, consumer) DO UPDATE SET decision = $3, reason = $4, intent = $5, state = 'open'`,
			o.inbox, o.consumer.name, o.decision, o.reason, held.Number)
		if err != nil {
			return err
		}
	}
	return appendOutcome(seam.At(ctx, seam.RecordCall), tx, []int64{held.Number}, o.decision, o.reason, nil)
}

// appendOutcome adds to the evidence of the deliveries that wrote some intents.
func appendOutcome(
	ctx context.Context, tx *sql.Tx, intents []int64, decision Decision, reason string, operationID *string,
) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_evidence
			(inbox, consumer, delivery_kind, schema_version, result_version, decision, reason, operation)
		SELECT e.inbox, e.consumer, delivery_kind, schema_version, result_version, $2, $3, coalesce($4, operation)
		FROM ledger_intents i, LATERAL (
			SELECT * FROM ledger_evidence WHERE inbox = i.inbox AND consumer = i.consumer AND decision = $5
			ORDER BY number LIMIT 1) e
		WHERE i.number = ANY ($1)`, postgres.List(intents), decision, reason, operationID, Recorded)
}
