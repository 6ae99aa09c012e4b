package service

import (
	"context"
	"database/sql"
	"errors"
	"hash/crc32"
	"time"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// position is how far the database has seen a topic. The migrations of ledger_positions explain the fields.
type position struct {
	Position     int64
	Gap          bool
	HasUnseen    bool
	SuspectUntil int64
	TrustsAcks   bool

	Mark, MarkChecksum int64
	MarkedAt           *time.Time

	RewindUntil int64 // messages up to here come because of Rewind
	Rewind      *operation.Operation
}

func readPosition(ctx context.Context, q postgres.Querier, topic string) (position, error) {
	p, err := postgres.One[position](ctx, q, `
		SELECT position, gap, NOT isempty(unseen), suspect_until, trusts_acks, mark, mark_checksum, marked_at,
		       rewind_until, CASE WHEN rewind IS NOT NULL THEN json_build_object('id', rewind) END
		FROM ledger_positions WHERE topic = $1`, topic)
	if errors.Is(err, sql.ErrNoRows) {
		return position{}, nil
	}
	return p, err
}

// isBehind says whether the group has acked a position that the database has not reached.
func (p position) isBehind(acked int64) bool { return acked > p.Position && !p.TrustsAcks }

// checksum tells a message from another in its place. The UUID will do, and says nothing about a person.
func checksum(d bus.Delivery) int64 {
	if d.UUID != "" {
		return int64(crc32.ChecksumIEEE([]byte(d.UUID)))
	}
	return int64(crc32.ChecksumIEEE(d.Payload))
}

// advance notes that the database has seen some deliveries, and which positions they have passed over.
func advance(ctx context.Context, tx *sql.Tx, topic string, deliveries []bus.Delivery) error {
	var newest bus.Delivery
	var firsts, lasts []int64 // of each run of positions
	for i, d := range deliveries {
		if i > 0 && d.Position == lasts[len(lasts)-1]+1 {
			lasts[len(lasts)-1] = d.Position
		} else {
			firsts = append(firsts, d.Position)
			lasts = append(lasts, d.Position)
		}
		if d.Position > newest.Position {
			newest = d
		}
	}
	return postgres.Exec(ctx, tx, `
		WITH seen AS (
			SELECT range_agg(int8range(first, last, '[]')) FROM unnest($4::bigint[], $5::bigint[]) AS run (first, last)
		)
		INSERT INTO ledger_positions AS p (topic, position, mark, mark_checksum, marked_at, unseen)
		VALUES ($1, $2, $2, $3, now(), multirange(int8range(0, $2, '(]')) - (TABLE seen))
		ON CONFLICT (topic) DO UPDATE SET
			position = greatest(p.position, $2),
			unseen = p.unseen + multirange(int8range(least(p.position, $2), $2, '(]')) - (TABLE seen),
			mark = greatest(p.mark, $2),
			mark_checksum = CASE WHEN $2 >= p.mark THEN $3 ELSE p.mark_checksum END,
			marked_at = CASE WHEN $2 >= p.mark THEN now() ELSE p.marked_at END,
			trusts_acks = false`,
		topic, newest.Position, checksum(newest), postgres.List(firsts), postgres.List(lasts))
}

var errAckedUnseen = errors.New("the group has acked a position that the database has not reached")

// checkBatch runs first in a batch's transaction. It marks the messages that an
// operator's rewind brought, and those that may have been handled inside a gap.
func checkBatch(ctx context.Context, tx *sql.Tx, topic string, batch bus.Batch, messages []ledger.Incoming) error {
	ours, err := readPosition(ctx, tx, topic)
	if err != nil {
		return err
	}
	if ours.isBehind(batch.Acked) {
		return errAckedUnseen
	}
	for i := range messages {
		m := &messages[i]
		if batch.Deliveries[i].Position <= ours.RewindUntil {
			m.Operation = ours.Rewind
			m.InDoubt = true
		} else {
			m.InDoubt = m.Operation != nil && ours.Gap
		}
	}
	return nil
}
