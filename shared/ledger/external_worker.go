package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// lease is the right to work on an intent for a while.
type lease struct {
	Number, Inbox int64
	Attempts      int
	Unsafe        bool   // an earlier call may have gone out, and repeating it could do harm
	Key           string // as it was stored, without the contract's name in front
}

// makeCalls works off one consumer's intents, outside any transaction.
func (l *Ledger) makeCalls(ctx context.Context, c *consumer) {
	var calls sync.WaitGroup
	defer calls.Wait()
	busy := make(chan struct{}, callsAtOnce)
	for ctx.Err() == nil {
		// The call's deadline is set before its lease begins, so it ends first.
		deadline := time.Now().Add(c.callTimeout)
		leases, err := l.lease(context.WithoutCancel(ctx), c, c.breaker.allowed()-len(busy))
		if err != nil {
			l.config.Log.Warn("cannot lease external calls; trying again", "consumer", c.name, "error", err)
			wait.Pause(ctx, limits.Poll, nil)
		}
		for _, held := range leases {
			busy <- struct{}{}
			calls.Go(func() {
				if err := l.makeCall(context.WithoutCancel(ctx), c, held, deadline); err != nil {
					l.config.Log.Warn("cannot record an external call; its lease will run out",
						"consumer", c.name, "error", err)
				}
				<-busy
				wait.Wake(c.hasCalls)
			})
		}
		wait.Pause(ctx, limits.Poll, c.hasCalls)
	}
}

func (l *Ledger) lease(ctx context.Context, c *consumer, most int) ([]lease, error) {
	if most <= 0 {
		return nil, nil
	}
	const due = `ledger_intents WHERE consumer = $1 AND state IN ('pending', 'calling') AND due_at <= now()`
	owed, err := postgres.One[bool](ctx, l.db, `SELECT EXISTS (SELECT FROM `+due+`)`, c.name)
	if err != nil || !owed {
		return nil, err
	}
	if !c.idempotent && l.config.BeforeCalls != nil {
		if err := l.config.BeforeCalls(ctx, c.eventType); err != nil {
			return nil, err
		}
	}
	order := `due_at`
	if c.breaker.allowed() == 1 { // a few calls that always fail must not use up every try
		order = `attempts, due_at`
	}
	return postgres.Select[lease](ctx, l.db, `
		WITH due AS (
			SELECT number, state = 'calling' AND NOT (idempotent AND $2) AS unsafe FROM `+due+`
			ORDER BY `+order+` LIMIT $3 FOR UPDATE SKIP LOCKED
		)
		UPDATE ledger_intents i
		SET state = 'calling', idempotent = $2 AND NOT unsafe, attempts = attempts + 1,
			due_at = now() + make_interval(secs => $4)
		FROM due WHERE i.number = due.number
		RETURNING i.number, inbox, attempts, unsafe,
			coalesce(substr(business_key, strpos(business_key, ' ') + 1), '')`,
		c.name, c.idempotent, most, (c.callTimeout * 3 / 2).Seconds())
}

// retryOutage rides out a short outage, which must not turn a known outcome into an unknown one.
func retryOutage(ctx context.Context, do func() error) error {
	began := time.Now()
	for {
		err := do()
		if !postgres.Transient(err) || ctx.Err() != nil || time.Since(began) > limits.TransactionTime {
			return err
		}
		wait.Pause(ctx, limits.FirstRetry, nil)
	}
}

func (l *Ledger) makeCall(ctx context.Context, c *consumer, held lease, deadline time.Time) error {
	var kept []*delivery
	err := retryOutage(ctx, func() (err error) {
		kept, err = l.load(ctx, l.db, []int64{held.Inbox})
		return err
	})
	if err != nil {
		return err
	}

	o := &outcome{delivery: kept[0], consumer: c}
	failure := c.tryCall(ctx, o, held, deadline)
	_, isPermanent := errors.AsType[permanentError](failure)
	_, isLater := errors.AsType[laterError](failure)
	switch {
	case failure == nil:
		o.set(Recorded, "the receiver took the call")
	case errors.Is(failure, ErrRefused), isPermanent:
		o.set(HandlerFailed, text.Short(failure.Error(), 300))
	case errors.Is(failure, ErrNotSent), isLater, c.idempotent && !held.Unsafe:
		l.config.Log.Warn("an external call failed; trying again",
			"consumer", c.name, "source", o.Source, "id", o.ID, "error", failure)
		return retryOutage(ctx, func() error { return l.postponeCall(ctx, held, pauseAskedBy(failure)) })
	default:
		o.set(ManualDecision, "the outcome is unknown and the receiver has no idempotency contract: "+
			text.Short(failure.Error(), 300))
	}

	began := time.Now()
	err = retryOutage(ctx, func() error {
		return postgres.InTx(ctx, l.db, func(tx *sql.Tx) error { return recordCall(ctx, tx, held, o) })
	})
	if errors.Is(err, sql.ErrNoRows) { // another worker has the lease, or the subject has been forgotten
		return nil
	}
	if err != nil {
		return err
	}
	l.report(ctx, began, []*outcome{o})
	return nil
}

// tryCall calls the receiver, unless that is unsafe or too late. Its error is as Receiver.Call's.
func (c *consumer) tryCall(ctx context.Context, o *outcome, held lease, deadline time.Time) error {
	if held.Unsafe {
		return errors.New("an earlier call may have gone out: its lease ran out, or the database was restored")
	}
	data, err := c.read(o.SchemaVersion, o.Data)
	if err != nil { // its reader has changed since
		return fmt.Errorf("%w: the message can no longer be read: %w", ErrRefused, err)
	}
	o.data = data

	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if ctx.Err() != nil {
		return ErrNotSent
	}
	failure := c.call(ctx, o, held.Key)
	c.noteCall(failure)
	return failure
}

func (l *Ledger) postponeCall(ctx context.Context, held lease, atLeast time.Duration) error {
	return postgres.Exec(ctx, l.db, `
		UPDATE ledger_intents
		SET state = CASE WHEN idempotent THEN 'calling' ELSE 'pending' END,
			due_at = now() + make_interval(secs => greatest(2 ^ least(attempts - 2, 4), $3))
		WHERE number = $1 AND attempts = $2 AND state = 'calling'`, held.Number, held.Attempts, atLeast.Seconds())
}

// pauseAskedBy is how long the receiver wants to be left alone, within a limit.
func pauseAskedBy(failure error) time.Duration {
	later, _ := errors.AsType[laterError](failure)
	return min(later.pause, limits.LongestCallPause)
}

// noteCall does not quote the receiver, whose words may be about a person: no forget would find them in the status.
func (c *consumer) noteCall(failure error) {
	trouble := ""
	if c.breaker.note(failure) {
		trouble = "calls are slowed, since the receiver keeps failing; the log has its errors"
	}
	if pause := pauseAskedBy(failure); pause > 0 {
		c.breaker.restFor(pause)
		trouble = "calls are paused, since the receiver has asked for that"
	}
	c.health.update(func(h *health) { h.callTrouble = trouble })
}
