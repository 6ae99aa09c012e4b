package outbox

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/bus"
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
	payloads := make([][]byte, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		payloads[i], err = all[i].Marshal()
	}
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `
		WITH added AS (
			INSERT INTO outbox (unsent, topic, subject, traceparent, payload)
			SELECT false, topic, lower(subject), '', payload FROM unnest($1::text[], $2::text[], $3::bytea[]) AS m (topic, subject, payload)
			RETURNING number
		) INSERT INTO outbox_resends SELECT number, $4 FROM added ON CONFLICT (number) DO UPDATE SET operation = $4`,
		postgres.Array(all, func(e events.Envelope) string { return e.Type }),
		postgres.Array(all, func(e events.Envelope) string { return e.Subject }), postgres.List(payloads), metadata)
}

// AwaitBackfill returns once at most so many backfilled or resent messages have yet to reach the bus. It fails if they stop moving.
func (o *Outbox) AwaitBackfill(ctx context.Context, most int64) error {
	for before, moved := int64(0), time.Now(); ; bus.Pause(ctx, min(limits.Poll/20+time.Duration(before)*time.Microsecond, limits.Poll), nil) {
		o.sendResends()
		left, err := postgres.One[int64](pgtx.With(ctx, pgtx.ByIndex), o.DB, `SELECT count(*) FROM outbox_resends`+inOutbox)
		switch {
		case left <= most:
			return err
		case left != before:
			before, moved = left, time.Now()
		case time.Since(moved) > limits.Stalled:
			return problem.Conflict("the bus is not taking " + text.Count(left, "message") + " from the outbox; mend it, and run this again")
		}
	}
}

func (o *Outbox) sendResends() {
	o.resendAsked.Store(true)
	o.Wake()
}
