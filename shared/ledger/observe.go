package ledger

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"example.com/bonuslab/internal/gauges"
	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/ledger/core"
)

func (l *Ledger) addMetrics() {
	l.decisions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ledger_decisions_total", Help: "Decisions that this process has committed.",
	}, []string{"consumer", "decision"})
	l.s.Metrics.MustRegister(l.decisions, gauges.Read(l.gauges))
}

// observe reports committed decisions in the metrics and the traces.
func (l *Ledger) observe(ctx context.Context, began time.Time, decided []core.Decided) {
	counts := map[[2]string]float64{}
	for _, d := range decided {
		counts[[2]string{d.Consumer, string(d.Decision)}]++
		if d.TraceParent != "" {
			span := tracing.Process(tracing.Under(ctx, d.TraceParent, d.TraceState), inspect.Of(l.s.Bus).System(), d.Topic, d.ID, l.s.Name, began)
			span.SetAttributes(attribute.String("cloudevents.event_source", d.Source), attribute.String("cloudevents.event_id", d.ID),
				attribute.String("ledger.consumer", d.Consumer), attribute.String("ledger.decision", string(d.Decision)))
			if d.Decision != Recorded && d.Decision != Suppressed && d.Decision != AlreadyPresent && d.Decision != LeftToAnother {
				span.SetAttributes(attribute.String("error.type", string(d.Decision)))
				span.SetStatus(codes.Error, "parked")
			}
			span.End()
		}
	}
	for labels, count := range counts {
		l.decisions.WithLabelValues(labels[:]...).Add(count)
	}
}
