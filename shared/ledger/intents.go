package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// What a Receiver's Call can know about a failure.
var (
	ErrNotSent = errors.New("the receiver did not take the call") // it is tried again
	ErrRefused = errors.New("the receiver refused the call")      // it is parked
)

const callsAtOnce = 16

// intend is the handler of an external effect. What commits with the receipt
// is only the intent, and its business key is the subject.
func (c *consumer) intend(ctx context.Context, tx *sql.Tx, accepted []*verdict) (effective []*verdict, err error) {
	intended := map[int64]int{}
	err = postgres.Each(ctx, tx, func(inbox int64) { intended[inbox]++ }, `
		INSERT INTO ledger_intents (consumer, idempotent, inbox, business_key, state)
		SELECT $1, $2, inbox, CASE WHEN NOT $3 THEN $4 || ' ' || subject END, CASE WHEN doubtful THEN 'calling' ELSE 'pending' END
		FROM unnest($5::bigint[], $6::text[], $7::boolean[]) WITH ORDINALITY AS i (inbox, subject, doubtful, n)
		ORDER BY subject, n
		ON CONFLICT (business_key) DO NOTHING
		RETURNING inbox`,
		c.name, c.idempotent, c.unguarded, c.family(), inboxes(accepted), subjects(accepted),
		postgres.Array(accepted, func(v *verdict) bool { return v.doubtful }))
	for _, v := range accepted {
		if intended[v.inbox] > 0 {
			intended[v.inbox]--
			v.reason, effective = "the intent to call was written", append(effective, v)
		}
	}
	return effective, err
}

// lease is the right to work on an intent for a while.
type lease struct {
	Number, Inbox int64
	Attempts      int
	Unsafe        bool // an earlier call may have gone out, and repeating it could do harm
}

// makeCalls works off one consumer's intents, outside any transaction. On
// shutdown, the calls under way finish.
func (l *Ledger) makeCalls(ctx context.Context, c *consumer) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	busy := make(chan struct{}, callsAtOnce)
	for ctx.Err() == nil {
		// The call's deadline is set before its lease begins, so it ends first.
		deadline := time.Now().Add(c.callTimeout)
		leases, err := postgres.Select[lease](context.WithoutCancel(ctx), l.s.DB, `
			WITH due AS (
				SELECT number, state = 'calling' AND NOT (idempotent AND $2) AS unsafe FROM ledger_intents
				WHERE consumer = $1 AND state IN ('pending', 'calling') AND due_at <= now()
				ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED
			)
			UPDATE ledger_intents i
			SET state = 'calling', idempotent = $2 AND NOT unsafe, attempts = attempts + 1, due_at = now() + make_interval(secs => $4)
			FROM due WHERE i.number = due.number
			RETURNING i.number, inbox, attempts, unsafe`,
			c.name, c.idempotent, callsAtOnce-len(busy), (c.callTimeout * 3 / 2).Seconds())
		if err != nil {
			l.s.Log.Warn("cannot lease external calls; trying again", "consumer", c.name, "error", err)
			bus.Pause(ctx, limits.Poll, nil)
		}
		for _, held := range leases {
			busy <- struct{}{}
			calls.Go(func() {
				if err := l.makeCall(context.WithoutCancel(ctx), c, held, deadline); err != nil {
					l.s.Log.Warn("cannot record an external call; its lease will run out", "consumer", c.name, "error", err)
				}
				<-busy
				bus.Wake(l.intended)
			})
		}
		bus.Pause(ctx, limits.Poll, l.intended)
	}
	return nil
}

func (l *Ledger) makeCall(ctx context.Context, c *consumer, held lease, deadline time.Time) error {
	kept, err := load(ctx, l.s.DB, []int64{held.Inbox})
	if err != nil {
		return err
	}
	data, err := c.read(kept[0].SchemaVersion, kept[0].Data)
	if err != nil {
		return err
	}
	failure := errors.New("an earlier call may have gone out: its lease ran out, or the database was restored")
	if !held.Unsafe {
		calling, cancel := context.WithDeadline(ctx, deadline)
		failure = c.call(calling, data)
		cancel()
	}
	v := &verdict{arrival: kept[0], by: c}
	switch {
	case failure == nil:
		v.decide(Recorded, "the receiver took the call")
	case errors.Is(failure, ErrRefused):
		v.decide(HandlerFailed, text.Short(failure.Error(), 300))
	case errors.Is(failure, ErrNotSent), c.idempotent && !held.Unsafe:
		l.s.Log.Warn("an external call failed; trying again", "consumer", c.name, "source", v.Source, "id", v.ID, "error", failure)
		return postgres.Exec(ctx, l.s.DB, `
			UPDATE ledger_intents
			SET state = CASE WHEN idempotent THEN 'calling' ELSE 'pending' END, due_at = now() + make_interval(secs => $3)
			WHERE number = $1 AND attempts = $2 AND state = 'calling'`, held.Number, held.Attempts, 0.25*float64(int(1)<<min(held.Attempts, 6)))
	default:
		v.decide(ManualDecision, "the outcome is unknown and the receiver has no idempotency contract: "+text.Short(failure.Error(), 300))
	}
	began := time.Now()
	err = postgres.InTx(ctx, l.s.DB, func(tx *sql.Tx) error { return conclude(ctx, tx, held, v) })
	if err == nil {
		l.observe(ctx, began, []*verdict{v})
	}
	return err
}

// conclude records the outcome of a call, unless its lease has passed to another worker.
func conclude(ctx context.Context, tx *sql.Tx, held lease, v *verdict) error {
	state := "sent"
	if v.decision.parks() {
		state = "parked"
	}
	_, err := postgres.One[int64](ctx, tx, `
		UPDATE ledger_intents SET state = $3 WHERE number = $1 AND attempts = $2 AND state = 'calling' RETURNING number`,
		held.Number, held.Attempts, state)
	if err == nil && v.decision.parks() {
		err = postgres.Exec(ctx, tx, `
			INSERT INTO ledger_parked (inbox, consumer, decision, reason, intent) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (inbox, consumer) DO UPDATE SET decision = $3, reason = $4, intent = $5, state = 'open'`,
			v.inbox, v.by.name, v.decision, v.reason, held.Number)
	}
	if err != nil {
		return err
	}
	return appendOutcome(ctx, tx, held.Number, v.decision, v.reason, nil)
}

// appendOutcome adds to the evidence of the delivery that wrote an intent.
func appendOutcome(ctx context.Context, tx *sql.Tx, intent int64, decision Decision, reason string, operationID *string) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_evidence (inbox, consumer, delivery_kind, schema_version, result_version, decision, reason, operation)
		SELECT e.inbox, e.consumer, delivery_kind, schema_version, result_version, $2, $3, coalesce($4, operation)
		FROM ledger_intents i JOIN ledger_evidence e USING (inbox, consumer)
		WHERE i.number = $1 AND decision = $5 ORDER BY e.number LIMIT 1`, intent, decision, reason, operationID, Recorded)
}

// Resolve is an owner's word on a call whose outcome was unknown.
type Resolve struct {
	Number            int64  `json:"number" arg:"" help:"The item's number."`
	As                string `json:"as" required:"" enum:"sent,not-sent" placeholder:"sent|not-sent" help:"What the receiver's own records say. not-sent lets the call be tried again."`
	operation.Request `embed:""`
}

func (l *Ledger) resolve(ctx context.Context, r Resolve) (operation.Operation, error) {
	state, known := map[string]string{"sent": "sent", "not-sent": "pending"}[r.As]
	if !known {
		return operation.Operation{}, problem.Invalid("as must be sent or not-sent")
	}
	defer bus.Wake(l.intended)
	return l.operate(ctx, r.Request, "resolve", fmt.Sprintf("item %d as %s", r.Number, r.As), func(tx *sql.Tx, op operation.Operation) error {
		intent, err := postgres.One[int64](ctx, tx, `
			WITH item AS (
				UPDATE ledger_parked SET state = 'settled' WHERE number = $1 AND state = 'open' AND intent IS NOT NULL RETURNING intent
			) UPDATE ledger_intents SET state = $2, due_at = now() FROM item WHERE number = intent RETURNING number`, r.Number, state)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return problem.Conflict(fmt.Sprintf("item %d is not an open external call; other items are replayed or discarded", r.Number))
		case err != nil:
			return err
		case r.As == "sent":
			return appendOutcome(ctx, tx, intent, AlreadyPresent, "resolved as sent", &op.ID)
		}
		return appendOutcome(ctx, tx, intent, Recorded, "resolved as not sent: the intent to call was renewed", &op.ID)
	})
}
