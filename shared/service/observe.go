package service

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/ledger"
)

// observeRequests gives each request a span and a place in the metrics.
func (s *Service) observeRequests() echo.MiddlewareFunc {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "http_request_duration_seconds",
		Help: "Time to answer a request.",
	}, []string{"route", "status"})
	s.Metrics.MustRegister(durations)

	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			began := time.Now()
			request := c.Request()
			route := routeLabel(c)

			traceState := strings.Join(request.Header.Values("Tracestate"), ",")
			ctx := tracing.Under(request.Context(), request.Header.Get("Traceparent"), traceState)
			ctx, span := tracing.Tracer().Start(ctx, route, trace.WithSpanKind(trace.SpanKindServer))
			defer span.End()

			c.SetRequest(request.WithContext(ctx))
			if err := next(c); err != nil {
				c.Error(fmt.Errorf("%s: %w", route, err))
			}
			status := c.Response().Status
			span.SetAttributes(attribute.Int("http.response.status_code", status))
			durations.WithLabelValues(route, strconv.Itoa(status)).Observe(time.Since(began).Seconds())
			return nil
		}
	}
}

// routeLabel comes from the routes and never from the request, so that no client can add labels.
func routeLabel(c echo.Context) string {
	method := c.Request().Method
	if c.Path() == "" || (method != http.MethodGet && method != http.MethodPost) {
		return "other"
	}
	return method + " " + c.Path()
}

// observeDecisions gives each committed decision a span and a place in the metrics.
func (s *Service) observeDecisions() func(context.Context, time.Time, []ledger.Decided) {
	decisions := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ledger_decisions_total",
		Help: "Decisions that this process has committed.",
	}, []string{"consumer", "decision"})
	s.Metrics.MustRegister(decisions)

	type labels struct {
		consumer string
		decision ledger.Decision
	}
	return func(ctx context.Context, began time.Time, decided []ledger.Decided) {
		counts := map[labels]float64{}
		for _, d := range decided {
			counts[labels{d.Consumer, d.Decision}]++
			if d.TraceParent != "" {
				s.traceDecision(ctx, began, d)
			}
		}
		for l, count := range counts {
			decisions.WithLabelValues(l.consumer, string(l.decision)).Add(count)
		}
	}
}

func (s *Service) traceDecision(ctx context.Context, began time.Time, d ledger.Decided) {
	ctx = tracing.Under(ctx, d.TraceParent, d.TraceState)
	span := tracing.Process(ctx, s.Bus.System(), d.Topic, d.ID, s.Name, began)
	defer span.End()
	span.SetAttributes(
		attribute.String("cloudevents.event_source", d.Source),
		attribute.String("cloudevents.event_id", d.ID),
		attribute.String("ledger.consumer", d.Consumer),
		attribute.String("ledger.decision", string(d.Decision)),
	)
	if d.Decision.Parks() {
		span.SetAttributes(attribute.String("error.type", string(d.Decision)))
		span.SetStatus(codes.Error, "parked")
	}
}
