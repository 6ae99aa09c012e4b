package ledger

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Rewind asks for the bus to be read again from its start. A message that has a receipt is skipped.
type Rewind struct {
	operation.Request
	WithoutPruned bool `json:"without_pruned,omitzero"` // end a gap even though the bus has pruned some of its messages
}

// Rewound is the result of a Rewind.
type Rewound struct {
	operation.Operation
	Gone []string `json:"gone,omitempty"` // what the bus has pruned, and cannot bring again
}

func (l *Ledger) rewind(ctx context.Context, r Rewind) (result Rewound, err error) {
	topics, err := l.rewindable(ctx)
	if err != nil {
		return result, err
	}
	detail := strings.Join(topics, ", ")
	if r.WithoutPruned {
		detail += ", without what was pruned"
	}
	if result.Operation, err = r.Begin("rewind", detail); err == nil {
		err = l.markRewind(ctx, topics, result.Operation)
	}
	var lacking []string
	for i := 0; i < len(topics) && err == nil; i++ {
		var pruned, needed int64
		if pruned, needed, err = l.rewindTopic(ctx, topics[i], r.WithoutPruned); needed > 0 {
			lacking = append(lacking, text.Count(needed, "message")+" of "+topics[i])
		} else if pruned > 0 {
			result.Gone = append(result.Gone, "the bus has pruned the first "+text.Count(pruned, "message")+" of "+topics[i])
		}
	}
	if err == nil && len(lacking) > 0 {
		err = problem.Conflict("the gap stays: the bus has pruned " + strings.Join(lacking, " and ") + " that this database lacks. What is left is being read again. " +
			"Restore a newer backup, or have the senders resend and then run rewind --without-pruned")
	}
	return result, err
}

func (l *Ledger) rewindable(ctx context.Context) (topics []string, _ error) {
	overview, err := l.core.Overview(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, c := range overview.Contracts {
		if c.Unguarded && c.State != "retired" {
			return nil, problem.Conflict(
				"rewind refused: " + c.Consumer + " checks no receipts, so it would act on every message again; if it is gone for good, retire it")
		}
	}
	return l.core.Topics(ctx)
}

// markRewind notes up to where messages will come because of this operation.
func (l *Ledger) markRewind(ctx context.Context, topics []string, op operation.Operation) error {
	return postgres.InTx(ctx, l.s.DB, func(tx *sql.Tx) error {
		for _, topic := range topics {
			progress, err := l.s.Bus.Progress(ctx, l.s.Name, topic)
			if err == nil {
				err = l.catchUp(ctx, tx, topic, progress.Acked)
			}
			if err == nil {
				err = postgres.Exec(ctx, tx, `UPDATE ledger_positions SET rewind = $2, rewind_until = greatest(position, $3) WHERE topic = $1`,
					topic, op.ID, progress.Read)
			}
			if err != nil {
				return err
			}
		}
		return core.RecordOperation(ctx, tx, op)
	})
}

// rewindTopic ends the topic's gap, unless that needs pruned messages. The gap
// ends last, so that a crash before then leaves it reported.
func (l *Ledger) rewindTopic(ctx context.Context, topic string, withoutPruned bool) (pruned, needed int64, err error) {
	if err = l.s.Bus.Rewind(ctx, l.s.Name, topic); err == nil {
		pruned, err = inspect.Of(l.s.Bus).Pruned(ctx, topic)
	}
	if err == nil && !withoutPruned {
		needed, err = postgres.One[int64](ctx, l.s.DB, `
			SELECT greatest(0, (SELECT $2 - coalesce(after, 0) FROM ledger_positions LEFT JOIN ledger_gaps USING (topic) WHERE topic = $1 AND gap))`,
			topic, pruned)
	}
	if err != nil || needed > 0 {
		return pruned, needed, err
	}
	return pruned, 0, postgres.Exec(ctx, l.s.DB, `
		WITH ended AS (DELETE FROM ledger_gaps WHERE topic = $1) UPDATE ledger_positions SET gap = false WHERE topic = $1`, topic)
}
