package service

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// Config is a service's surroundings. Whoever builds it may wrap the connector
// and the bus, and closes the bus and the listener.
type Config struct {
	Connector  driver.Connector
	Bus        bus.Bus
	Listener   net.Listener
	AdminToken string
	Log        *slog.Logger

	// For tests: a clock that can be advanced, in place of the system's, and retries with no pause between them.
	Clock      *clock.Clock
	SkipPauses bool

	// OnlyReport keeps the service from catching up when its database is behind the bus. It is for showing a loss.
	OnlyReport bool
}

// Service is a service that has started, as its routes and workers see it.
type Service struct {
	Config
	Name    string
	DB      *sql.DB
	Outbox  *outbox.Outbox
	Ledger  *ledger.Ledger // nil if the service has no contracts
	Metrics *prometheus.Registry

	Routes *echo.Echo
	Admin  *echo.Group         // the routes below /admin, which need the admin token
	Token  echo.MiddlewareFunc // makes another route need it

	definition   Definition
	probes       *sql.DB         // for /readyz, which must answer while DB is busy
	holds        map[string]hold // by topic
	descriptions [][]byte        // in OpenAPI, of routes that the definition's file lacks
	asyncAPI     []byte
	recovery     *recovery
}

// Serve migrates the database, and serves until ctx ends or a worker fails.
func (d Definition) Serve(ctx context.Context, config Config) error {
	if err := d.check(); err != nil {
		return err
	}
	config.Clock = cmp.Or(config.Clock, &clock.Clock{})
	ctx = clock.With(ctx, config.Clock)
	db, err := postgres.Open(ctx, config.Connector)
	if err != nil {
		return fmt.Errorf("open the %s database: %w", d.Name, err)
	}
	probes := postgres.Pool(config.Connector)
	probes.SetMaxOpenConns(1)
	defer func() { // closing waits for calls in flight, which a frozen database never answers
		go db.Close()
		go probes.Close()
	}()

	s := &Service{
		Config:     config,
		Name:       d.Name,
		DB:         db,
		Metrics:    prometheus.NewRegistry(),
		definition: d,
		probes:     probes,
		recovery:   newRecovery(),
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	compared := s.compareAtStart(ctx)
	s.addRoutes()
	s.addGauges()
	return s.run(ctx, s.workers(compared))
}

func (d Definition) check() error {
	if d.Name == "" {
		return errors.New("a service's definition needs a Name")
	}
	if d.Forget == nil && len(d.PersonalTopics)+len(d.KeptTopics) > 0 {
		return errors.New("a service that names PersonalTopics or KeptTopics needs a Forget")
	}
	for _, topic := range d.PersonalTopics {
		if topic == events.UserForgottenType || slices.Contains(d.KeptTopics, topic) {
			return fmt.Errorf("the messages of %s are kept, so it cannot be one of the PersonalTopics", topic)
		}
	}
	return nil
}

// open makes the tables ready, and opens the outbox and the ledger on them.
func (s *Service) open(ctx context.Context) error {
	d := s.definition
	if err := d.Migrate(ctx, s.DB); err != nil {
		return err
	}
	for _, streams := range d.Streams {
		if err := streams.CheckTables(ctx, s.DB); err != nil {
			return err
		}
	}
	start, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	s.holds = start.holds
	s.asyncAPI, err = d.asyncAPI(start.Enabled)
	if err != nil {
		return err
	}

	s.Outbox, err = outbox.New(ctx, s.DB, s.Bus, outbox.Config{
		Name:      s.Name,
		Log:       s.Log,
		System:    s.Bus.System(),
		IsRefusal: func(err error) bool { return errors.Is(err, bus.ErrRefused) },
		Record:    s.Record,
		OnBusLoss: d.askToSweepAll,
		Clock:     s.Clock,
	})
	if err != nil || !d.hasLedger() {
		return err
	}
	s.Ledger, err = ledger.New(ctx, s.DB, ledger.Config{
		Contracts:      d.contracts(),
		Enabled:        start.Enabled,
		Log:            s.Log,
		Program:        s.Name,
		Clock:          s.Clock,
		SkipPauses:     s.SkipPauses,
		OnCommit:       s.observeDecisions(),
		OnPublish:      s.Outbox.Wake,
		BeforeHandlers: guardHandlers,
		BeforeCalls:    s.guardCalls,
	})
	return err
}

// workers are all that runs until the service stops.
func (s *Service) workers(compared bool) []worker {
	workers := []worker{
		func(ctx context.Context) error { return web.Serve(ctx, s.Listener, s.Routes) },
		s.Outbox.Run,
		s.watchPast,
	}
	if s.Ledger != nil {
		consume := func(ctx context.Context) error { return s.consume(ctx, compared) }
		workers = append(workers, consume, s.Ledger.Run)
	}
	if len(s.definition.PersonalTopics) > 0 {
		workers = append(workers, s.sweepWhenAsked)
	}
	for _, work := range s.definition.Workers {
		workers = append(workers, func(ctx context.Context) error { return work(ctx, s) })
	}
	return workers
}

// Record adds to the list of what operators have done. The ledger keeps that list or, without one, the outbox.
func (s *Service) Record(ctx context.Context, q postgres.Querier, op operation.Operation) error {
	if s.definition.hasLedger() {
		return ledger.RecordOperation(ctx, q, op)
	}
	return outbox.RecordOperation(ctx, q, op)
}
