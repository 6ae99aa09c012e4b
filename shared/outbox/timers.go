package outbox

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A timer is a message with an At. It waits in a table of its own, where no prune or
// resend sees it. When it is due it moves to the outbox, and is then a message like any other.

func addTimer(ctx context.Context, tx *sql.Tx, m stored, at time.Time) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO outbox_timers (due_at, topic, subject, traceparent, payload) VALUES ($1, $2, $3, $4, $5)`,
		at.UTC(), m.topic, m.subject, m.traceParent, m.payload)
}

// fireTimers looks for due timers every second, and at once when the clock is advanced.
func (o *Outbox) fireTimers(ctx context.Context) {
	for ctx.Err() == nil {
		now := o.config.Clock.Now()
		fired, err := o.moveDueTimers(ctx, now)
		if err != nil && ctx.Err() == nil {
			o.config.Log.Warn("cannot look for due timers; trying again", "error", err)
		}
		if fired {
			o.Wake()
			continue
		}
		o.config.Clock.Sleep(ctx, now.Add(limits.Poll), nil)
	}
}

// moveDueTimers moves a batch in one statement.
// So each timer fires once, whatever crashes and however many replicas run.
func (o *Outbox) moveDueTimers(ctx context.Context, now time.Time) (moved bool, _ error) {
	return postgres.Changed(pgtx.With(ctx, pgtx.ByIndex), o.db, `
		WITH due AS (
			DELETE FROM outbox_timers WHERE number = ANY (ARRAY(
				SELECT number FROM outbox_timers WHERE due_at <= $1 ORDER BY due_at, number LIMIT $2 FOR UPDATE))
			RETURNING *
		)
		INSERT INTO outbox (topic, subject, traceparent, payload)
		SELECT topic, subject, traceparent, payload FROM due ORDER BY due_at, number`, now, limits.BatchMessages)
}
