package plugs

import (
	"context"
	"database/sql"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

// The lab shows these functions, so their lines are short.

// grantOncePerUser guards a command as if it were
// the event: with one row for each user.
func grantOncePerUser(
	ctx context.Context, tx *sql.Tx, m bonus.Command,
) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `
		INSERT INTO users_who_received_bonus
		VALUES ($1) ON CONFLICT DO NOTHING`,
		m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return bonus.GrantAsTold(ctx, tx, m)
}

// ackFirst tells the bus "done" on arrival, and
// only then hands the message to the handler.
func ackFirst(m *message.Message) *message.Message {
	m.Ack()
	return m.Copy()
}

// saveThenPublish writes to two systems in turn.
func saveThenPublish(
	ctx context.Context, db *sql.DB, b bus.Bus,
	event events.Envelope,
) error {
	err := postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		return SaveUser(ctx, tx, event)
	})
	if err != nil {
		return err
	}
	return Publish(b, event)
}

// saveWithOutbox writes to one. The forwarder
// publishes whatever it finds in the outbox.
func saveWithOutbox(
	ctx context.Context, db *sql.DB, _ bus.Bus,
	event events.Envelope,
) error {
	return postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		if err := SaveUser(ctx, tx, event); err != nil {
			return err
		}
		return outbox.Add(ctx, tx, event)
	})
}
