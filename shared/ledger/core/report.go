package core

import (
	"context"
	"log/slog"
	"time"

	"example.com/bonuslab/internal/wait"
)

// Decided is one decision that has been committed.
type Decided struct {
	Consumer, Source, ID string
	Decision             Decision
	TraceParent          string // of the message, or empty
}

// report tells the log and Config.OnCommit of committed outcomes. A batch gets
// one line and each parked message another, unless the log's level is debug.
func (l *Ledger) report(ctx context.Context, began time.Time, outcomes []*outcome) {
	decided := make([]Decided, len(outcomes))
	for i, o := range outcomes {
		decided[i] = Decided{o.consumer.name, o.Source, o.ID, o.decision, o.TraceParent}
		level := slog.LevelDebug
		if o.decision.parks() {
			level = slog.LevelWarn
		} else if i == 0 {
			level = slog.LevelInfo
		}
		if log := l.config.Log; log.Enabled(ctx, level) {
			log.Log(ctx, level, "decided", "consumer", o.consumer.name, "source", o.Source, "id", o.ID,
				"delivery_kind", o.kind, "decision", o.decision, "reason", o.reason, "decisions_in_batch", len(outcomes))
		}
	}
	if l.config.OnCommit != nil {
		l.config.OnCommit(ctx, began, decided)
	}
	wait.Wake(l.queued)
}

// Status is the answer of GET /admin/status.
type Status struct {
	Backlog    int64   `json:"backlog"`
	BacklogAge float64 `json:"backlog_age_seconds"`
	Parked     int64   `json:"parked"`
	CallsOwed  int64   `json:"calls_owed"`
	Gap        bool    `json:"gap"` // the database lacks messages that it acked

	// BacklogUnknown says that the ledger cannot ask the broker, so that
	// Backlog, BacklogAge and Gap mean nothing.
	BacklogUnknown bool `json:"backlog_unknown,omitzero"`
}

// Status counts the parked items and the external calls that are still to be made.
func (l *Ledger) Status(ctx context.Context) (Status, error) {
	status := Status{BacklogUnknown: true}
	err := l.db.QueryRowContext(ctx, `
		SELECT (SELECT count(*) FROM ledger_parked WHERE state = 'open'),
		       (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling'))`).Scan(&status.Parked, &status.CallsOwed)
	return status, err
}
