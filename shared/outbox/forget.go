package outbox

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/removal"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
)

// Forget erases a user's messages of one topic from the outbox and from the bus.
// First it waits a bounded time for them to be sent, and read by every group.
// In the same transaction, erase deletes the service's own data, and says how
// many rows, or returns sql.ErrNoRows if it knows no such user.
func (o *Outbox) Forget(
	ctx context.Context, f retention.Forget, topic string, erase func(ctx context.Context, tx *sql.Tx, user string) (int64, error),
) (result retention.Forgotten, _ error) {
	user, op, err := f.Begin()
	if err != nil {
		return result, err
	}
	onBus := removal.Erasure{Topic: removal.Topic{Bus: inspect.Of(o.Bus), Name: topic}, Subject: user, IsAbout: func(payload []byte) bool {
		e, _ := events.Parse(payload) // ours are sound
		return strings.EqualFold(e.Subject, user)
	}}
	err = removal.Await(ctx, func() (string, error) { return unsent(ctx, o.DB, topic, user) })
	if err == nil {
		_, err = onBus.AwaitRead(ctx)
	}
	if err == nil {
		err = removal.Await(ctx, func() (obstacle string, _ error) {
			err := pgtx.RunLocked(ctx, o.DB, noResends, func(tx *sql.Tx) (err error) {
				if obstacle, err = unsent(ctx, tx, topic, user); err != nil || obstacle != "" { // a resend has come in between
					return err
				}
				if result.Rows, err = erase(ctx, tx, user); errors.Is(err, sql.ErrNoRows) { // a second run finishes on the bus what the first began
					_, err = postgres.One[bool](ctx, tx, `SELECT true FROM outbox_forgotten WHERE subject = $1`, user)
				}
				if err != nil {
					return problem.IfNoRows(err, "no user "+user)
				}
				rows, err := deleteAbout(ctx, tx, topic, user)
				if result.Rows += rows; err != nil {
					return err
				}
				return o.Record(ctx, tx, op)
			})
			return obstacle, err
		})
	}
	if result.User = user; err == nil {
		result.BusMessages, err = onBus.Erase(ctx)
	}
	return result, err
}

func unsent(ctx context.Context, q postgres.Querier, topic, subject string) (obstacle string, _ error) {
	return postgres.One[string](ctx, q, `
		SELECT coalesce((SELECT 'the bus has yet to take a message about this user' FROM outbox o WHERE subject = $1 AND topic = $2 AND `+waitsForBus+` LIMIT 1), '')`,
		subject, topic)
}

func deleteAbout(ctx context.Context, tx *sql.Tx, topic, subject string) (int64, error) {
	return postgres.One[int64](ctx, tx, `
		WITH gone AS (DELETE FROM outbox WHERE subject = $1 AND topic = $2 RETURNING number),
		refused AS (DELETE FROM outbox_set_aside WHERE number IN (TABLE gone)),
		noted AS (INSERT INTO outbox_forgotten VALUES ($1) ON CONFLICT DO NOTHING)
		SELECT count(*) FROM gone`, subject, topic)
}
