package outbox

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Backfill is Add for many messages about the past. They go as a resend does:
// after new messages, at their readers' speed, and with the operation that caused them.
func Backfill(ctx context.Context, tx *sql.Tx, op operation.Operation, all []events.Envelope) error {
	metadata, err := op.Metadata()
	if err != nil {
		return err
	}
	var topics, subjects []string
	var payloads [][]byte
	for _, e := range all {
		payload, err := e.Marshal()
		if err != nil {
			return err
		}
		topics = append(topics, e.Type)
		subjects = append(subjects, events.CanonicalSubject(e.Subject))
		payloads = append(payloads, payload)
	}
	return postgres.Exec(ctx, tx, `
		WITH added AS (
			INSERT INTO outbox (unsent, traceparent, topic, subject, payload)
			SELECT false, '', * FROM unnest($1::text[], $2::text[], $3::bytea[])
			RETURNING number
		)
		INSERT INTO outbox_resends SELECT number, $4 FROM added ON CONFLICT (number) DO UPDATE SET operation = $4`,
		postgres.List(topics), postgres.List(subjects), postgres.List(payloads), metadata)
}

// AwaitBackfill returns once at most so many backfilled or resent messages have yet
// to reach the bus. It fails if they stop moving.
func (o *Outbox) AwaitBackfill(ctx context.Context, most int64) error {
	var before int64
	moved := time.Now()
	for {
		o.sendResends()
		left, err := postgres.One[int64](pgtx.With(ctx, pgtx.ByIndex), o.db, `SELECT count(*) FROM outbox_resends`+inOutbox)
		if err != nil || left <= most {
			return err
		}
		if left != before {
			before = left
			moved = time.Now()
		}
		if time.Since(moved) > limits.Stalled {
			return problem.Conflict("the bus is not taking " + text.Count(left, "message") +
				" from the outbox; mend it, and run this again")
		}
		// The more are left, the more a count costs, and the later it can change the answer.
		pause := limits.Poll/20 + time.Duration(left)*time.Microsecond
		wait.Pause(ctx, min(pause, limits.Poll), nil)
	}
}
