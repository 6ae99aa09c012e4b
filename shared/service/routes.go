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
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

// Health is the answer of /healthz and /readyz.
type Health struct {
	Status string `json:"status"`
	Bus    string `json:"bus,omitzero"`
}

func (s *Service) addRoutes() {
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Routes = web.New(s.Log)
	s.Routes.Use(s.observe(), web.Shed())
	s.Token = web.RequireToken(s.AdminToken)
	s.Admin = s.Routes.Group("/admin", s.Token)
	s.Routes.Match(getOrHead, "/healthz", func(c echo.Context) error { return c.JSON(http.StatusOK, Health{Status: "alive"}) })
	s.Routes.Match(getOrHead, "/readyz", web.Report(s.ready))
	s.Routes.Match(getOrHead, "/metrics", echo.WrapHandler(promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})))
}

// Load balancers and uptime monitors ask with either.
var getOrHead = []string{http.MethodGet, http.MethodHead}

func (s *Service) ready(ctx context.Context) (Health, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	if pgtx.Writable(ctx, s.probes) != nil {
		return Health{}, problem.New(http.StatusServiceUnavailable, "the database does not answer, or takes no writes")
	}
	switch {
	case s.Bus.Ping(ctx) == nil:
		return Health{Status: "ready", Bus: "reachable"}, nil
	case s.NeedsBus:
		return Health{}, problem.New(http.StatusServiceUnavailable, "the bus does not answer")
	}
	return Health{Status: "ready", Bus: "unreachable"}, nil
}

// observe gives each request a span and a place in the metrics. Its labels
// come from the routes, never from the request.
func (s *Service) observe() echo.MiddlewareFunc {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "http_request_duration_seconds", Help: "Time to answer a request.",
	}, []string{"route", "status"})
	s.Metrics.MustRegister(durations)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			began, request, route := time.Now(), c.Request(), "other"
			if known := request.Method == http.MethodGet || request.Method == http.MethodPost; known && c.Path() != "" {
				route = request.Method + " " + c.Path()
			}
			ctx, span := tracing.Tracer().Start(
				tracing.Under(request.Context(), request.Header.Get("Traceparent"), strings.Join(request.Header.Values("Tracestate"), ",")),
				route, trace.WithSpanKind(trace.SpanKindServer))
			defer span.End()
			c.SetRequest(request.WithContext(ctx))
			if err := next(c); err != nil {
				c.Error(fmt.Errorf("%s: %w", route, err))
			}
			span.SetAttributes(attribute.Int("http.response.status_code", c.Response().Status))
			durations.WithLabelValues(route, strconv.Itoa(c.Response().Status)).Observe(time.Since(began).Seconds())
			return nil
		}
	}
}
