package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A database that is restored loses the end of its outbox, while the bus still has those messages.
// They lie at positions that none of its batches accounts for. So only those positions are read.

// Search says where to look for messages that the outbox has lost.
type Search struct {
	Topic    string
	Personal bool // Forget deletes this topic's messages, so a forgotten subject's are not lost

	// Source, unless empty, makes a message from that source the outbox's own even without a stamp.
	Source string

	// Up to NeededUntil, a position for which neither the outbox nor the bus has a message counts as lost for good.
	NeededUntil int64
}

// FindLost reads the bus for this outbox's own messages that it lacks, and stores them again, as sent.
// Each then waits for [PutBackLost]. A service calls it by itself, after [Outbox.CheckBus].
func (o *Outbox) FindLost(ctx context.Context, search Search) error {
	if o.busLog == nil {
		return nil
	}
	if err := o.findLost(ctx, search); err != nil {
		return fmt.Errorf("look for lost messages of %s: %w", search.Topic, err)
	}
	return nil
}

func (o *Outbox) findLost(ctx context.Context, search Search) error {
	head, err := o.busLog.Head(ctx, search.Topic)
	if err != nil {
		return err
	}
	k, err := knownPart(ctx, o.db, search.Topic, head)
	if err != nil || k.Examined == head {
		return err
	}
	if k.Until < head { // most likely a batch that a forwarder is about to commit
		wait.Pause(ctx, limits.Poll/10, nil)
	}
	for examined := int64(-1); examined < head; {
		err := o.comparing(ctx, search.Topic, func(tx *sql.Tx) (err error) {
			examined, err = o.examineNext(ctx, tx, search, head)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// known is how far the outbox can account for a topic: by what it has examined, and then by its batches.
type known struct{ Examined, Until int64 }

func knownPart(ctx context.Context, q postgres.Querier, topic string, head int64) (known, error) {
	return postgres.One[known](postgres.ByIndex(ctx), q, `
		SELECT examined, least($2, upper(run) - 1)
		FROM coalesce((SELECT examined FROM outbox_topics WHERE topic = $1), 0) AS examined,
		LATERAL (
			SELECT coalesce(range_agg(int8range(first, last, '[]')), '{}') AS batches FROM outbox_batches
			WHERE topic = $1 AND checked IN (true, false) AND last > examined AND first > 0) b,
		unnest(batches + multirange(int8range(0, examined, '[]'))) AS run
		WHERE lower(run) = 0`, topic, head)
}

// examineNext reads one page from where the outbox's knowledge ends, and returns the position that it has reached.
func (o *Outbox) examineNext(ctx context.Context, tx *sql.Tx, search Search, head int64) (int64, error) {
	k, err := knownPart(ctx, tx, search.Topic, head)
	if err != nil {
		return 0, err
	}
	var page map[int64]*message.Message
	if k.Until < head {
		page, err = o.busLog.ReadMessages(ctx, search.Topic, k.Until, head)
		if err != nil {
			return 0, err
		}
	}
	examined := head
	if len(page) > 0 {
		examined = slices.Max(slices.Collect(maps.Keys(page)))
	}

	gone := max(0, min(search.NeededUntil, examined)-k.Until)
	for position := range page {
		if position <= search.NeededUntil {
			gone--
		}
	}

	if err := storeLost(ctx, tx, search, page); err != nil {
		return 0, err
	}
	return examined, postgres.Exec(ctx, tx, `
		INSERT INTO outbox_topics AS t VALUES ($1, $2, $3)
		ON CONFLICT (topic) DO UPDATE SET examined = $2, pruned = t.pruned + $3`,
		search.Topic, examined, gone)
}
