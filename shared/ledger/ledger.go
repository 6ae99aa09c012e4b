// Package ledger gives a service the ledger, which turns at-least-once delivery
// into effects that happen once and records why each delivery did or did not
// have one.
//
// The ledger itself is the package core, which runs on any Watermill router.
// Attach joins it to a service's bus, routes and metrics, and adds what only
// that bus can offer: the backlog, noticing a restore, and a rewind.
package ledger

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

// Ledger processes the messages of one service.
type Ledger struct {
	s         *service.Service
	core      *core.Ledger
	decisions *prometheus.CounterVec
	compared  bool     // with the bus, at the start
	holds     sync.Map // by topic
}

// Attach gives a service the ledger's tables, admin routes and metrics, and a
// subscription for each topic. The service's name is its group on the bus.
// Only the contracts named in enabled run; if that is empty, all do.
func Attach(ctx context.Context, s *service.Service, contracts []Consumer, enabled ...string) (_ *Ledger, err error) {
	l := &Ledger{s: s}
	l.core, err = core.New(ctx, s.DB, core.Config{
		Contracts: contracts, Enabled: enabled, Log: s.Log, Program: s.Name, OnCommit: l.committed,
		BeforeCalls: l.comparePosition, // the database may have been restored under this process
	})
	if err != nil {
		return nil, err
	}
	// Before the first batch and the first call, if the bus is up: a restore puts some calls in doubt.
	starting, cancel := context.WithTimeout(ctx, limits.ConnectTime)
	defer cancel()
	l.compared = l.comparePositions(starting) == nil
	s.NeedsBus, s.Record = true, RecordOperation
	s.Go(l.consume)
	s.Go(l.watchPositions)
	s.Go(l.core.Run)
	s.OnPrune(l.core.Prune, l.pruneBus)
	l.addRoutes()
	l.addMetrics()
	return l, nil
}

// Read returns the row with the given key from the active version of a projection.
func (l *Ledger) Read(ctx context.Context, projection, key string) (row Row, err error) {
	return l.core.Read(ctx, projection, key)
}

// committed follows each transaction.
func (l *Ledger) committed(ctx context.Context, began time.Time, decided []core.Decided) {
	switch {
	case !published.Any(ctx):
	case l.s.WakeOutbox == nil:
		l.s.Log.Error("a handler has published, but nothing forwards its messages; call outbox.Attach beside ledger.Attach")
	default:
		l.s.WakeOutbox()
	}
	l.observe(ctx, began, decided)
}

func (l *Ledger) addRoutes() {
	forEcho := strings.NewReplacer("{", ":", "}", "")
	for _, route := range l.core.Routes() {
		l.s.Admin.Add(route.Method, forEcho.Replace(route.Path), echo.WrapHandler(route.Handler))
	}
	l.s.Admin.GET("/status", web.Report(l.status))
	l.s.Admin.POST("/rewind", web.Action(l.rewind))
	l.s.Admin.POST("/holes/clear", web.Action(l.clearHoles))
}
