// Package outbox publishes a message if and only if its transaction commits.
package outbox

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/internal/gauges"
	"example.com/bonuslab/internal/published"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/telemetry"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Add stores a message in the caller's transaction. Its topic is its type.
// It refuses a message that is too large for the bus, or whose type cannot be a topic.
// A handler calls Publish instead, which gives the message an id that a replay repeats.
func Add(ctx context.Context, tx *sql.Tx, e events.Envelope) error {
	e.TraceParent, e.TraceState = telemetry.TraceParent(ctx), trace.SpanContextFromContext(ctx).TraceState().String()
	payload, err := e.Marshal()
	if err == nil {
		err = bus.Check(e.Type, int64(len(payload)))
	}
	if err == nil {
		err = postgres.Exec(ctx, tx, `INSERT INTO outbox (topic, subject, traceparent, payload) VALUES ($1, lower($2), $3, $4)`,
			e.Type, e.Subject, e.TraceParent, payload)
	}
	if err != nil {
		return fmt.Errorf("add %s to the outbox: %w", text.Short(e.Type, 80), err)
	}
	published.Note(ctx)
	return nil
}

// Outbox is a service's forwarder.
type Outbox struct {
	*service.Service
	wake        chan struct{}
	resendAsked *atomic.Bool
}

//go:embed migrations queues/migrations retention/migrations
var migrations embed.FS

// Attach gives a service the outbox table, its forwarder, its gauges and its admin routes.
// A service that has a ledger attaches that first.
func Attach(ctx context.Context, s *service.Service) (*Outbox, error) {
	o := &Outbox{s, make(chan struct{}, 1), new(atomic.Bool)}
	s.Go(o.forward)
	s.WakeOutbox = o.Wake
	s.Admin.GET("/outbox", web.Report(o.report))
	s.Admin.POST("/outbox/resend", web.Job(s.Log, o.resend))
	if s.Record == nil {
		o.keepOperations()
	}
	s.OnPrune(o.prune, o.pruneBus)
	s.Metrics.MustRegister(gauges.Read(o.gauges))
	return o, Migrate(ctx, s.DB)
}

// Migrate creates or upgrades the outbox's tables. Attach does that too.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.MigrateWith(ctx, db, "outbox", migrations, "queues", "retention")
}

// Wake spares a committed message the wait for the next poll. After a handler's commit, the ledger does that.
func (o *Outbox) Wake() { bus.Wake(o.wake) }
