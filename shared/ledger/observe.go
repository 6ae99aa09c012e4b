package ledger

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/telemetry"
)

// status adds what the bus knows to the core's status.
func (l *Ledger) status(ctx context.Context) (status Status, err error) {
	for _, topic := range l.core.Types() {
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
	counts, err := l.core.Status(ctx)
	status.Parked, status.CallsOwed = counts.Parked, counts.CallsOwed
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

// observe reports committed decisions in the metrics and the traces.
func (l *Ledger) observe(ctx context.Context, began time.Time, decided []core.Decided) {
	counts := map[[2]string]float64{}
	for _, d := range decided {
		counts[[2]string{d.Consumer, string(d.Decision)}]++
		if l.watcher != nil {
			l.watcher(d.Consumer, string(d.Decision))
		}
		if d.TraceParent != "" {
			_, span := telemetry.Start(ctx, d.TraceParent, d.Consumer, trace.SpanKindConsumer, trace.WithTimestamp(began))
			span.SetAttributes(attribute.String("cloudevents.event_source", d.Source), attribute.String("cloudevents.event_id", d.ID),
				attribute.String("ledger.decision", string(d.Decision)))
			span.End()
		}
	}
	for labels, count := range counts {
		l.decisions.WithLabelValues(labels[:]...).Add(count)
	}
}
