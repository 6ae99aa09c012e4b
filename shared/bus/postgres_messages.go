package bus

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// readMessages has a connection of its own, which it holds while a message
// waits for its ack. So any number of handlers can publish meanwhile.
func (b *postgresBus) readMessages(
	ctx context.Context, group, topic string, done func(),
) (<-chan *message.Message, error) {
	if err := b.Join(ctx, group, topic); err != nil {
		return nil, err
	}
	wake, err := postgres.Listen(ctx, b.config.URL, channel)
	if err != nil {
		return nil, err
	}
	db, err := postgres.OpenURL(ctx, b.config.URL)
	if err != nil {
		return nil, err
	}

	out := make(chan *message.Message)
	go func() {
		defer done()
		defer db.Close()
		defer close(out)
		w := &waker{ctx: ctx, wake: wake, bus: b, group: group, topic: topic}
		for ctx.Err() == nil {
			err := b.deliverNext(ctx, db, group, topic, out)
			switch {
			case errors.Is(err, sql.ErrNoRows):
				w.HandleError(nil, true, nil)
			case errors.Is(err, errNotAcked):
				wait.Pause(ctx, resendInterval, nil)
			case err != nil:
				wait.Pause(ctx, w.HandleError(nil, false, err), nil)
			}
		}
	}()
	return out, nil
}

var errNotAcked = errors.New("the message was not acked")

// deliverNext holds the lock on the group's offset from the read until the ack,
// so that a group gets one message at a time, in order. An ack that comes just
// before ctx ends is still committed.
func (b *postgresBus) deliverNext(
	ctx context.Context, db *sql.DB, group, topic string, out chan<- *message.Message,
) error {
	type row struct {
		Position int64
		Metadata []byte
		Payload  []byte
	}
	own, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.config.AckDeadline+limits.RequestTime)
	defer cancel()

	return pgtx.Run(own, db, b.reading(), func(tx *sql.Tx) error {
		next, err := postgres.One[row](own, tx, `
			WITH turn AS (`+takeTurn+`)
			SELECT m.* FROM turn, LATERAL (
				SELECT position, metadata, payload FROM bus_messages
				WHERE topic = $1 AND position > acked ORDER BY position LIMIT 1
			) m`,
			topic, group)
		if err != nil {
			return err
		}

		waiting, stop := context.WithTimeout(ctx, b.config.AckDeadline)
		defer stop()
		if !handOver(waiting, out, storedMessage(topic, next.Position, next.Metadata, next.Payload)) {
			return errNotAcked
		}

		ack := setAcked(group, topic, next.Position)
		return postgres.Exec(own, tx, ack.Query, ack.Args...)
	})
}
