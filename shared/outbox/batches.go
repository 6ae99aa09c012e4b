package outbox

import (
	"context"
	"database/sql"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Log is what a publisher may also offer: to read a topic back, by position. The package bus does.
// The outbox then notes where each batch is stored, and notices when the bus or its own database has lost the past.
type Log interface {
	// Head is the position of the newest message that a topic has had, or 0.
	Head(ctx context.Context, topic string) (int64, error)
	// ReadMessages returns the first messages after a position, as far as until, by position.
	ReadMessages(ctx context.Context, topic string, after, until int64) (map[int64]*message.Message, error)
}

// impatientLog gives up on a bus that is frozen, because its callers hold a lock.
type impatientLog struct{ Log }

func (l impatientLog) Head(ctx context.Context, topic string) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ConnectTime)
	defer cancel()
	return l.Log.Head(ctx, topic)
}

func (l impatientLog) ReadMessages(
	ctx context.Context, topic string, after, until int64,
) (map[int64]*message.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.RequestTime)
	defer cancel()
	return l.Log.ReadMessages(ctx, topic, after, until)
}

// placed is some rows of one topic that are on the bus.
type placed struct {
	topic       string
	numbers     []int64
	first, last int64 // positions
	lastID      string
}

func (p *placed) add(number, position int64, id string) {
	p.numbers = append(p.numbers, number)
	if p.first == 0 || position < p.first {
		p.first = position
	}
	if position > p.last {
		p.last = position
		p.lastID = id
	}
}

// record notes a batch in the transaction that marks its rows as sent.
func (p placed) record(ctx context.Context, tx *sql.Tx) error {
	if p.last-p.first+1 != int64(len(p.numbers)) {
		p.first = 0
	}
	return postgres.Exec(ctx, tx, `
		WITH topic AS (`+addTopic+`)
		INSERT INTO outbox_batches (topic, first, last, last_id, rows)
		SELECT $1, $2, $3, $4, range_agg(int8range(number, number, '[]')) FROM unnest($5::bigint[]) AS number`,
		p.topic, p.first, p.last, []byte(p.lastID), postgres.List(p.numbers))
}

// addTopic looks first, so that a forwarder does not wait for whoever is changing the row.
const addTopic = `
	INSERT INTO outbox_topics (topic) SELECT $1::text WHERE NOT EXISTS (SELECT FROM outbox_topics WHERE topic = $1)
	ON CONFLICT DO NOTHING`

// comparing runs a transaction that compares one topic with the bus. Those take turns; forwarders go on.
func (o *Outbox) comparing(ctx context.Context, topic string, compare func(*sql.Tx) error) error {
	return pgtx.Run(ctx, o.db, pgtx.ByIndex, func(tx *sql.Tx) error {
		if err := postgres.Exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtext('outbox: ' || $1))`, topic); err != nil {
			return err
		}
		return compare(tx)
	})
}

// pruneBatches keeps the last of each topic, by which a later loss is noticed, and those with needed rows.
func (o *Outbox) pruneBatches(ctx context.Context, before time.Time, needed string) error {
	return postgres.Exec(ctx, o.db, `
		DELETE FROM outbox_batches b
		USING (SELECT topic, max(last) FROM outbox_batches WHERE checked GROUP BY topic) newest
		WHERE b.topic = newest.topic AND last < newest.max AND checked AND at < $1 AND NOT rows && $2::int8multirange`,
		before, needed)
}
