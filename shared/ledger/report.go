package ledger

import (
	"context"
	"log/slog"
	"time"

	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/internal/wait"
)

// Decided is one decision that has been committed.
type Decided struct {
	Consumer, Source, ID string
	Decision             Decision
	Topic                string // the type that the consumer reads
	TraceParent          string // of the message, or empty
	TraceState           string
}

// report tells the log and Config.OnCommit of committed outcomes. A batch gets
// one line and each parked message another, unless the log's level is debug.
func (l *Ledger) report(ctx context.Context, began time.Time, outcomes []*outcome) {
	decided := make([]Decided, len(outcomes))
	for i, o := range outcomes {
		decided[i] = Decided{
			Consumer:    o.consumer.name,
			Source:      o.Source,
			ID:          o.ID,
			Decision:    o.decision,
			Topic:       o.consumer.eventType,
			TraceParent: o.TraceParent,
			TraceState:  o.TraceState,
		}
		level := slog.LevelDebug
		if o.decision.Parks() {
			level = slog.LevelWarn
		} else if i == 0 {
			level = slog.LevelInfo
		}
		if log := l.config.Log; log.Enabled(ctx, level) {
			log.Log(ctx, level, "decided", "consumer", o.consumer.name, "source", o.Source, "id", o.ID,
				"delivery_kind", o.kind, "decision", o.decision, "reason", o.reason,
				"decisions_in_batch", len(outcomes))
		}
	}
	if l.config.OnPublish != nil && published.Any(ctx) {
		l.config.OnPublish()
	}
	if l.config.OnCommit != nil {
		l.config.OnCommit(ctx, began, decided)
	}
	for _, c := range l.consumers {
		wait.Wake(c.hasCalls)
	}
}
