package service

import (
	"context"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/web"
)

func (s *Service) addRoutes() {
	s.Routes = web.New(s.Log)
	s.Routes.Use(s.observeRequests(), web.Shed(), s.guardRequests, s.wakeOutbox)
	s.Token = web.RequireToken(s.AdminToken)
	s.Admin = s.Routes.Group("/admin", s.Token)

	getOrHead := []string{http.MethodGet, http.MethodHead} // load balancers and uptime monitors ask with either
	s.Routes.Match(getOrHead, "/healthz", web.Report(alive))
	s.Routes.Match(getOrHead, "/readyz", web.Report(s.ready))
	s.Routes.Match(getOrHead, "/metrics", echo.WrapHandler(promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})))
	s.Routes.GET("/asyncapi.yaml", s.serveAsyncAPI)

	s.Admin.GET("/outbox", web.Report(s.outboxStatus))
	s.Admin.POST("/outbox/resend", web.Job(s.Log, s.Outbox.Resend))
	s.Admin.POST("/prune", web.Job(s.Log, s.prune))
	s.Admin.POST("/recover", web.Action(s.acceptLoss))
	if s.definition.Forget != nil {
		s.Admin.POST("/forget", web.Job(s.Log, s.forget))
	}
	if len(s.definition.Streams) > 0 {
		s.Admin.POST("/audit", web.Job(s.Log, s.audit))
	}
	if s.Ledger != nil {
		s.addLedgerRoutes()
	} else {
		s.Admin.GET("/operations", web.Paged(func(o ledger.PastOperation) int64 { return o.Number }, s.outboxOperations))
	}

	if s.definition.Routes != nil {
		s.definition.Routes(s)
	}
	if s.definition.OpenAPI != nil {
		s.addOpenAPI()
	}
	for _, route := range s.Routes.Routes() {
		s.Log.Debug("route", "method", route.Method, "path", route.Path)
	}
}

func (s *Service) addLedgerRoutes() {
	forEcho := strings.NewReplacer("{", ":", "}", "")
	for _, route := range s.Ledger.Routes() {
		s.Admin.Add(route.Method, forEcho.Replace(route.Path), echo.WrapHandler(route.Handler))
	}
	s.Admin.GET("/status", web.Report(s.status))
	s.Admin.POST("/rewind", web.Action(s.rewind))
	s.Admin.POST("/holes/clear", web.Action(s.clearHoles))
}

func (s *Service) outboxOperations(ctx context.Context, _ echo.Context, w web.Window) ([]ledger.PastOperation, error) {
	return outbox.Operations(ctx, s.DB, w.After, w.Limit)
}

// wakeOutbox spares what a request has added to the outbox the wait for the next poll.
func (s *Service) wakeOutbox(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := published.Watch(c.Request().Context())
		c.SetRequest(c.Request().WithContext(ctx))
		err := next(c)
		if published.Any(ctx) {
			s.Outbox.Wake()
		}
		return err
	}
}
