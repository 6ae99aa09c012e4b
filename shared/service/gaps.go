package service

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// The ledger commits a batch before the service acks it. So if the bus has an ack
// for a position that the database never saw, the database has lost its past: there is a gap.

// gap is the positions of one topic that must be read again.
type gap struct {
	Topic         string
	Reread, Until int64 // what is left of it lies after Reread
	Pruned        int64 // of its messages, the bus no longer had so many
	IsForeign     bool  // the database is not the one that has acked them
}

func (g gap) isWaiting() bool { return g.Reread < g.Until }

// readGaps leaves out the topics that only retired contracts have read.
func (s *Service) readGaps(ctx context.Context, q postgres.Querier) ([]gap, error) {
	if s.Ledger == nil {
		return nil, nil
	}
	return postgres.Select[gap](ctx, q, `
		SELECT topic, coalesce(reread, after, 0), coalesce(until, position), coalesce(pruned, 0), is_foreign IS TRUE
		FROM ledger_positions p LEFT JOIN ledger_gaps USING (topic)
		WHERE gap AND (topic = ANY ($1) OR topic IN (SELECT topic FROM ledger_contracts WHERE retired_at IS NULL))
		ORDER BY topic`, postgres.List(s.Ledger.Types()))
}

// noteGap adds a gap, or widens the one that the topic has.
func noteGap(ctx context.Context, tx *sql.Tx, g gap) error {
	if err := doubtCalls(ctx, tx); err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `
		WITH reached AS (
			INSERT INTO ledger_positions AS p (topic, position, gap) VALUES ($1, $3, true)
			ON CONFLICT (topic) DO UPDATE SET gap = true, position = greatest(p.position, $3)
		)
		INSERT INTO ledger_gaps AS g (topic, after, reread, until, is_foreign) VALUES ($1, $2, $2, $3, $4)
		ON CONFLICT (topic) DO UPDATE SET
			after = least(g.after, $2),
			reread = CASE WHEN g.reread >= g.until THEN $2 ELSE least(coalesce(g.reread, g.after), $2) END,
			until = greatest(g.until, $3),
			is_foreign = g.is_foreign OR $4`,
		g.Topic, g.Reread, g.Until, g.IsForeign)
}

// doubtCalls is for a database that has lost its past: a call that was owed in the backup may have been made since.
func doubtCalls(ctx context.Context, tx *sql.Tx) error {
	// The queue comes first: its statement waits for a worker that is turning deliveries into pending calls.
	if err := postgres.Exec(ctx, tx, `UPDATE ledger_queue SET in_doubt = true WHERE NOT in_doubt`); err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `UPDATE ledger_intents SET state = 'calling' WHERE state = 'pending'`)
}

func endGap(ctx context.Context, q postgres.Querier, topic string) error {
	return postgres.Exec(ctx, q, `
		WITH ended AS (DELETE FROM ledger_gaps WHERE topic = $1)
		UPDATE ledger_positions SET gap = false WHERE topic = $1`, topic)
}

// gapGroupSuffix follows a service's name in the group that keepGapsOnBus makes.
const gapGroupSuffix = "-gap"

// keepGapsOnBus tells other services' prunes what this one still needs. To them, its acks say that it has
// read the gap. So for as long as it has one, it also joins the topic as a group that reads nothing.
func (w *watcher) keepGapsOnBus(ctx context.Context) {
	gaps, err := w.readGaps(ctx, w.DB)
	if err != nil {
		return // and the next look tries again
	}
	needed := map[string]bool{}
	for _, g := range gaps {
		needed[g.Topic] = g.isWaiting()
	}
	for _, topic := range w.readTopics() {
		if isKept, known := w.keeping[topic]; known && isKept == needed[topic] {
			continue
		}
		if err := w.keepOnBus(ctx, topic, needed[topic]); err != nil {
			w.Log.Warn("cannot tell the bus whether a gap needs its messages", "topic", topic, "error", err)
			continue
		}
		w.keeping[topic] = needed[topic]
	}
}

func (s *Service) keepOnBus(ctx context.Context, topic string, keep bool) error {
	ctx, cancel := askingBus(ctx)
	defer cancel()
	group := s.Name + gapGroupSuffix
	if keep {
		return s.Bus.Join(ctx, group, topic)
	}
	acked, err := s.Bus.Acked(ctx, topic)
	if _, joined := acked[group]; !joined {
		return err
	}
	return s.Bus.Leave(ctx, group, topic)
}
