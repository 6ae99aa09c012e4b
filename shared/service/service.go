// Package service is what every service starts from: a database, a bus, HTTP
// with health and metrics, and an orderly stop.
package service

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// Config is the seam between a service and its surroundings. Whoever builds
// it may wrap the connector and the bus, and closes the bus and the listener.
type Config struct {
	Connector  driver.Connector
	Bus        bus.Bus
	Listener   net.Listener
	AdminToken string
	Log        *slog.Logger
}

// Service is a service that is being put together.
type Service struct {
	Config
	Name    string
	DB      *sql.DB
	Metrics *prometheus.Registry
	Routes  *echo.Echo
	Token   echo.MiddlewareFunc // closes one route
	Admin   *echo.Group         // all of /admin needs the token

	// NeedsBus makes /readyz fail without the bus. A service that only
	// publishes through its outbox works without one.
	NeedsBus bool

	// Record adds to the list of what operators have done. The ledger sets it or, without one, the outbox.
	Record operation.Recorder

	// WakeOutbox is set by the outbox. The ledger calls it after a handler has published.
	WakeOutbox func()

	probes  *sql.DB // for /readyz, which must answer while DB is busy
	workers []func(context.Context) error
	prunes  []retention.Step
}

// Run connects, lets build add tables, routes and workers, and serves until
// ctx ends or a worker fails.
func Run(ctx context.Context, name string, config Config, build func(*Service) error) error {
	db, err := postgres.Open(ctx, config.Connector)
	if err != nil {
		return fmt.Errorf("open the %s database: %w", name, err)
	}
	s := &Service{Config: config, Name: name, DB: db, probes: postgres.Pool(config.Connector), Metrics: prometheus.NewRegistry()}
	s.probes.SetMaxOpenConns(1)
	defer func() { // closing waits for calls in flight, which a frozen database never answers
		go db.Close()
		go s.probes.Close()
	}()
	s.addRoutes()
	if err := build(s); err != nil {
		return err
	}
	if len(s.prunes) > 0 && s.Record != nil {
		s.Admin.POST("/prune", web.Job(s.Log, retention.Job(s.DB, s.Record, s.prunes...)))
	}
	s.Go(func(ctx context.Context) error { return web.Serve(ctx, s.Listener, s.Routes) })

	group, running := errgroup.WithContext(ctx)
	failures := make(chan error, len(s.workers))
	for _, work := range s.workers {
		group.Go(func() error {
			err := work(running)
			if err != nil {
				failures <- err
			}
			return err
		})
	}
	for _, route := range s.Routes.Routes() {
		s.Log.Debug("route", "method", route.Method, "path", route.Path)
	}
	s.Log.Info("serving", "address", s.Listener.Addr().String())
	stopped := make(chan error, 1)
	go func() { stopped <- group.Wait() }()
	<-running.Done()
	select {
	case err := <-stopped:
		return err
	case <-time.After(limits.ShutdownTime):
		s.Log.Warn("stopping without waiting any longer; unfinished work will be delivered again")
	}
	select {
	case err := <-failures:
		return err
	default:
		return nil
	}
}

// Go adds a worker, which runs until its context ends.
func (s *Service) Go(work func(context.Context) error) { s.workers = append(s.workers, work) }

// OnPrune adds steps to the prune command. The ledger and the outbox add their own.
func (s *Service) OnPrune(steps ...retention.Step) { s.prunes = append(s.prunes, steps...) }
