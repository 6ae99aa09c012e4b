package ledger

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/telemetry"
)

// Status is the answer of GET /admin/status.
type Status struct {
	Backlog    int64   `json:"backlog"`
	BacklogAge float64 `json:"backlog_age_seconds"`
	Parked     int64   `json:"parked"`
	CallsOwed  int64   `json:"calls_owed"`
	Gap        bool    `json:"gap"` // the database lacks messages that it acked
}

func (l *Ledger) status(ctx context.Context) (status Status, err error) {
	for _, topic := range l.topics() {
		theirs, err := l.s.Bus.Progress(ctx, l.s.Name, topic)
		if err != nil {
			return status, err
		}
		ours, err := readPosition(ctx, l.s.DB, topic)
		if err != nil {
			return status, err
		}
		status.Backlog += theirs.Backlog
		status.BacklogAge = max(status.BacklogAge, theirs.Age.Seconds())
		status.Gap = status.Gap || ours.Gap || theirs.Acked > ours.Position
	}
	err = l.s.DB.QueryRowContext(ctx, `
		SELECT (SELECT count(*) FROM ledger_parked WHERE state = 'open'),
		       (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling'))`).Scan(&status.Parked, &status.CallsOwed)
	return status, err
}

func (l *Ledger) addMetrics() {
	l.decisions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ledger_decisions_total", Help: "Decisions that this process has committed.",
	}, []string{"consumer", "decision"})
	l.s.Metrics.MustRegister(l.decisions)
	gauge := func(name, help string, value func(Status) float64) {
		l.s.Metrics.MustRegister(telemetry.Gauge(name, help, func(ctx context.Context) (float64, error) {
			status, err := l.status(ctx)
			return value(status), err
		}))
	}
	gauge("ledger_backlog", "Messages on the bus that are not acked.", func(s Status) float64 { return float64(s.Backlog) })
	gauge("ledger_backlog_age_seconds", "Age of the oldest of them.", func(s Status) float64 { return s.BacklogAge })
	gauge("ledger_parked", "Open parked items.", func(s Status) float64 { return float64(s.Parked) })
	gauge("ledger_calls_owed", "External calls that are still to be made.", func(s Status) float64 { return float64(s.CallsOwed) })
	gauge("ledger_gap", "1 if the database lacks messages that it acked.", func(s Status) float64 {
		if s.Gap {
			return 1
		}
		return 0
	})
}

// observe reports committed outcomes: in the metrics, the log and the traces.
// A batch gets one line, unless the log's level is debug.
func (l *Ledger) observe(ctx context.Context, began time.Time, outcomes []*outcome) {
	type labels struct {
		consumer string
		decision Decision
	}
	counts := map[labels]float64{}
	for i, o := range outcomes {
		counts[labels{o.consumer.name, o.decision}]++
		level := slog.LevelDebug
		if o.decision.parks() {
			level = slog.LevelWarn
		} else if i == 0 {
			level = slog.LevelInfo
		}
		if l.s.Log.Enabled(ctx, level) {
			l.s.Log.Log(ctx, level, "judged", "consumer", o.consumer.name, "source", o.Source, "id", o.ID,
				"delivery_kind", o.kind, "decision", o.decision, "reason", o.reason, "decisions_in_batch", len(outcomes))
		}
		if o.TraceParent != "" {
			_, span := telemetry.Start(ctx, o.TraceParent, o.consumer.name, trace.SpanKindConsumer, trace.WithTimestamp(began))
			span.SetAttributes(attribute.String("cloudevents.event_source", o.Source), attribute.String("cloudevents.event_id", o.ID),
				attribute.String("ledger.decision", string(o.decision)))
			span.End()
		}
	}
	for key, count := range counts {
		l.decisions.WithLabelValues(key.consumer, string(key.decision)).Add(count)
	}
	bus.Wake(l.queued)
}
