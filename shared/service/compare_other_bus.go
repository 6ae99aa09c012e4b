package service

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// A bus that has lost its past gives out the same positions again, to other messages. The senders publish
// again what it lacks, so a reader loses nothing. But the positions in its database no longer say what it has seen.

// busHasWhatWasRead looks for the newest message that the database has seen. A prune may have removed that.
func (c comparison) busHasWhatWasRead(ctx context.Context) (bool, error) {
	if c.theirs.Head < c.ours.Position {
		head, err := c.Bus.Head(ctx, c.topic) // unlike Progress, it never asks a standby
		return head >= c.ours.Position, err
	}
	if c.ours.Mark == 0 {
		return true, nil
	}
	there, err := c.Bus.Read(ctx, c.topic, c.ours.Mark-1, c.ours.Mark)
	return len(there) == 0 || checksum(there[0]) == c.ours.MarkChecksum, err
}

// followOtherBus starts the positions again from the bus's acks.
func (c comparison) followOtherBus(ctx context.Context) error {
	c.Log.Warn("the bus lacks messages that were read from it: it was restored or replaced", "topic", c.topic)
	if c.topic == events.UserForgottenType {
		if err := c.returnForgets(ctx); err != nil {
			return err
		}
	}
	g, err := c.gapOnOtherBus(ctx)
	if err != nil {
		return err
	}
	return postgres.InTx(ctx, c.DB, func(tx *sql.Tx) error {
		isFirst, err := postgres.Changed(ctx, tx, `
			UPDATE ledger_positions SET position = $2, trusts_acks = true, unseen = '{}', suspect_until = 0,
				mark = 0, mark_checksum = 0, rewind_until = 0
			WHERE topic = $1 AND (position, mark) = ($3, $4)`, c.topic, c.theirs.Read, c.ours.Position, c.ours.Mark)
		if err != nil || !isFirst {
			return err
		}
		err = postgres.Exec(ctx, tx, `DELETE FROM ledger_holes WHERE topic = $1 AND last > $2`, c.topic, c.theirs.Read)
		if err != nil {
			return err
		}
		if err := shortenGap(ctx, tx, c.topic, c.theirs.Read); err != nil || !g.isWaiting() {
			return err
		}
		return noteGap(ctx, tx, g)
	})
}

// shortenGap leaves out what the bus has lost too. That comes as new messages, once their senders have noticed.
func shortenGap(ctx context.Context, tx *sql.Tx, topic string, until int64) error {
	isOver, err := postgres.One[bool](ctx, tx, `
		WITH shorter AS (UPDATE ledger_gaps SET until = least(until, $2) WHERE topic = $1 RETURNING *)
		SELECT EXISTS (SELECT FROM shorter WHERE coalesce(reread, after) >= until AND pruned = 0)`, topic, until)
	if err != nil || !isOver {
		return err
	}
	return endGap(ctx, tx, topic)
}

// clockSkew is how far the clocks of the database and the bus may be apart.
const clockSkew = time.Minute

// gapOnOtherBus is empty if the database has lost nothing: then all the acks on that bus are for what it has seen.
// If it may have, it is sure only of the messages that were published before it last read the old bus.
func (c comparison) gapOnOtherBus(ctx context.Context) (gap, error) {
	g := gap{Topic: c.topic, Until: c.theirs.Acked}
	if c.doubt == noDoubt || c.ours.MarkedAt == nil {
		if !c.ours.isBehind(c.theirs.Acked) {
			return gap{}, nil
		}
		g.IsForeign = true // on its way there, this database would have moved its mark
		return g, nil
	}

	old, err := c.Bus.Oldest(ctx, c.topic, c.ours.MarkedAt.Add(-clockSkew), c.theirs.Acked)
	if err != nil {
		return gap{}, err
	}
	g.Reread = old.Last
	if old.Last == 0 && c.doubt == restarted { // which must not keep a service closed
		g.Reread, err = c.Bus.Pruned(ctx, c.topic)
	}
	return g, err
}
