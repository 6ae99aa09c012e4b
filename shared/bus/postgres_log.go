package bus

import (
	"context"
	"database/sql"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Head asks in a transaction that may write. A standby refuses that, and its lag would look like a loss.
func (b *postgresBus) Head(ctx context.Context, topic string) (head int64, _ error) {
	if err := b.migrate(ctx); err != nil {
		return 0, err
	}
	err := pgtx.Run(ctx, b.db, "", func(tx *sql.Tx) (err error) {
		head, err = postgres.One[int64](ctx, tx, `SELECT coalesce(max(head), 0) FROM bus_topics WHERE topic = $1`, topic)
		return err
	})
	return head, b.noteLostTables(err)
}

func (b *postgresBus) Read(ctx context.Context, topic string, after, until int64) (deliveries []Delivery, _ error) {
	type row struct {
		Position, Size    int64
		Metadata, Payload []byte
	}
	add := func(r row) {
		d := Delivery{Position: r.Position, Size: r.Size, Payload: r.Payload}
		d.UUID, d.Metadata = decodeMetadata(r.Metadata)
		deliveries = append(deliveries, d)
	}
	err := postgres.Each(pgtx.With(ctx, pgtx.ByIndex), b.db, add, `
		WITH first AS (
			SELECT min(position) FROM bus_messages WHERE topic = $1 AND position > $2
		), page AS (
			SELECT position, metadata, payload,
			       sum(least(length(payload), $4) + length(metadata)) OVER (ORDER BY position) AS bytes
			FROM bus_messages
			WHERE topic = $1 AND position >= (TABLE first) AND position <= least($3, (TABLE first) + $5 - 1)
		)
		SELECT position, length(payload), metadata, substring(payload FOR $4)
		FROM page WHERE position = (TABLE first) OR bytes <= $6 ORDER BY position`,
		topic, after, until, limits.MessageBytes, limits.BatchMessages, limits.BatchBytes)
	return deliveries, err
}

func (b *postgresBus) ReadMessages(
	ctx context.Context, topic string, after, until int64,
) (map[int64]*message.Message, error) {
	deliveries, err := b.Read(ctx, topic, after, until)
	return byPosition(deliveries), err
}

func (b *postgresBus) Join(ctx context.Context, group, topic string) error {
	if err := b.migrate(ctx); err != nil {
		return err
	}
	join := joinGroup(group, topic)
	return b.noteLostTables(postgres.Exec(ctx, b.db, join.Query, join.Args...))
}

func (b *postgresBus) Leave(ctx context.Context, group, topic string) error {
	return postgres.Exec(ctx, b.db, `DELETE FROM bus_offsets WHERE consumer_group = $1 AND topic = $2`, group, topic)
}
