package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// A bus that is restored, fails over or is replaced loses the end of a topic. So the outbox looks for each
// new batch once, and for the last of the older ones again and again. What the bus lacks, it publishes again.

func (o *Outbox) watchBus(ctx context.Context) {
	for o.busLog != nil && ctx.Err() == nil {
		if err := o.CheckBus(ctx); err != nil && ctx.Err() == nil {
			o.config.Log.Warn("cannot check that the bus has what was sent; trying again", "error", err)
		}
		wait.Pause(ctx, limits.Poll, nil)
	}
}

// CheckBus queues a resend of what the bus has taken and lacks now. [Outbox.Run] does that every second.
// It does nothing unless the publisher is a [Log].
func (o *Outbox) CheckBus(ctx context.Context) error {
	if o.busLog == nil {
		return nil
	}
	topics, err := postgres.Select[string](ctx, o.db, `SELECT topic FROM outbox_topics ORDER BY topic`)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		var queued int64
		err := o.comparing(ctx, topic, func(tx *sql.Tx) (err error) {
			queued, err = o.checkTopic(ctx, tx, topic)
			return err
		})
		if err != nil {
			return fmt.Errorf("check %s: %w", topic, err)
		}
		if queued > 0 {
			o.config.Log.Warn("the bus lacks messages that it had taken; publishing them again",
				"topic", topic, "messages", queued)
			o.sendResends()
		}
	}
	return nil
}

// sentBatch is a row of outbox_batches.
type sentBatch struct {
	Number, First, Last int64
	LastID              []byte
}

const sentBatches = `SELECT number, first, last, last_id FROM outbox_batches WHERE topic = $1 `

// topicCheck is one look at one topic.
type topicCheck struct {
	*Outbox
	tx    *sql.Tx
	topic string
	head  int64
}

// checkTopic says how many messages it has queued. The older batches come last,
// so that a loss in the middle of the check shows in the next one.
func (o *Outbox) checkTopic(ctx context.Context, tx *sql.Tx, topic string) (queued int64, _ error) {
	fresh, err := postgres.Select[sentBatch](ctx, tx, sentBatches+`AND NOT checked ORDER BY number DESC`, topic)
	if err != nil {
		return 0, err
	}
	head, err := o.busLog.Head(ctx, topic)
	if err != nil {
		return 0, err
	}
	c := topicCheck{Outbox: o, tx: tx, topic: topic, head: head}
	held, lost, err := c.sortFresh(ctx, fresh)
	if err != nil {
		return 0, err
	}
	intactUntil, olderLost, err := c.findEndOfIntact(ctx)
	if err != nil {
		return 0, err
	}

	if olderLost || len(lost) > 0 {
		queued, err = c.republish(ctx, intactUntil, held, lost)
	}
	if err != nil || len(held) == 0 {
		return queued, err
	}
	return queued, postgres.Exec(ctx, tx,
		`UPDATE outbox_batches SET checked = true WHERE number = ANY ($1)`, postgres.List(held))
}

// sortFresh takes batches newest first. One is there if the next is, and follows it directly.
func (c topicCheck) sortFresh(ctx context.Context, fresh []sentBatch) (held, lost []int64, err error) {
	var next sentBatch
	for _, b := range fresh {
		isHeld := b.Last+1 == next.First
		if !isHeld {
			isHeld, err = c.holds(ctx, b)
			if err != nil {
				return nil, nil, err
			}
		}
		if isHeld {
			held = append(held, b.Number)
			next = b
		} else {
			lost = append(lost, b.Number)
			next = sentBatch{}
		}
	}
	return held, lost, nil
}

// findEndOfIntact goes back through the older batches to one that the bus still has. It returns 0 if there is none.
func (c topicCheck) findEndOfIntact(ctx context.Context) (position int64, anyLost bool, _ error) {
	for atMost := int64(math.MaxInt64); ; anyLost = true {
		b, err := postgres.One[sentBatch](ctx, c.tx,
			sentBatches+`AND checked AND last <= $2 ORDER BY last DESC LIMIT 1`, c.topic, atMost)
		if errors.Is(err, sql.ErrNoRows) {
			return 0, anyLost, nil
		}
		if err != nil {
			return 0, false, err
		}
		isHeld, err := c.holds(ctx, b)
		if err != nil {
			return 0, false, err
		}
		isProof := len(b.LastID) > 0 || !anyLost
		if isHeld && isProof {
			return b.Last, anyLost, nil
		}
		atMost = min(b.Last-1, c.head)
	}
}

// holds is false if the topic is shorter, or has another message in that place. An empty place is no sign of
// a lost past: prune, forget and a stream's limits all leave one, and a reader reports it if it was unread.
func (c topicCheck) holds(ctx context.Context, b sentBatch) (bool, error) {
	if b.Last > c.head {
		return false, nil
	}
	there, err := c.busLog.ReadMessages(ctx, c.topic, b.Last-1, b.Last)
	if err != nil {
		return false, err
	}
	msg, found := there[b.Last]
	return !found || len(b.LastID) == 0 || msg.UUID == string(b.LastID), nil
}

// republish queues the rows of the lost batches, and all rows that are newer than those of the intact ones.
// Some may be in no batch: old batches are pruned, and release 682f410 noted none.
func (c topicCheck) republish(ctx context.Context, intactUntil int64, held, lost []int64) (queued int64, _ error) {
	why := operation.Request{By: c.config.Name, Reason: "the bus lacked messages that it had taken"}
	op, err := why.Begin("republish", c.topic+", from "+c.config.Name)
	if err != nil {
		return 0, err
	}
	metadata, err := op.Metadata()
	if err != nil {
		return 0, err
	}
	queued, err = postgres.One[int64](ctx, c.tx, `
		WITH unexamined AS (
			UPDATE outbox_topics SET examined = $2 WHERE topic = $1 AND examined > $2
		), lost AS (
			DELETE FROM outbox_batches WHERE topic = $1 AND (checked AND last > $2 OR number = ANY ($4)) RETURNING rows
		), intact AS (
			SELECT coalesce(max(upper(rows)), 0) AS below FROM outbox_batches WHERE topic = $1 AND checked AND last <= $2
		), lacking AS (
			SELECT (SELECT coalesce(range_agg(rows), '{}') FROM lost)
			     + multirange(int8range((TABLE intact), (SELECT greatest(max(number) + 1, (TABLE intact)) FROM outbox)))
			     - (SELECT coalesce(range_agg(rows), '{}') FROM outbox_batches WHERE number = ANY ($3))
		), queued AS (
			INSERT INTO outbox_resends
			SELECT number, $5 FROM unnest((TABLE lacking)) AS run
			JOIN outbox ON number >= lower(run) AND number < upper(run)
			WHERE topic = $1 AND NOT unsent
			ON CONFLICT DO NOTHING RETURNING 1
		)
		SELECT count(*) FROM queued`,
		c.topic, intactUntil, postgres.List(held), postgres.List(lost), metadata)
	if err != nil {
		return 0, err
	}
	if err := c.config.OnBusLoss(ctx, c.tx); err != nil || queued == 0 {
		return 0, err
	}
	return queued, c.config.Record(ctx, c.tx, op)
}
