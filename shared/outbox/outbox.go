// Package outbox publishes a message if and only if its transaction commits.
package outbox

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/telemetry"
	"example.com/bonuslab/shared/web"
)

// Add stores a message in the caller's transaction. Its topic is its type.
func Add(ctx context.Context, tx *sql.Tx, e events.Envelope) error {
	e.TraceParent = telemetry.TraceParent(ctx)
	payload, err := e.Marshal()
	if err == nil {
		err = postgres.Exec(ctx, tx, `INSERT INTO outbox (topic, subject, traceparent, payload) VALUES ($1, lower($2), $3, $4)`,
			e.Type, e.Subject, e.TraceParent, payload)
	}
	if err != nil {
		return fmt.Errorf("add %s to the outbox: %w", e.Type, err)
	}
	return nil
}

// Outbox is a service's forwarder.
type Outbox struct {
	*service.Service
	wake chan struct{}
}

//go:embed migrations
var migrations embed.FS

// Attach gives a service the outbox table, its forwarder, its gauge and its admin routes.
func Attach(ctx context.Context, s *service.Service) (*Outbox, error) {
	o := &Outbox{s, make(chan struct{}, 1)}
	s.Go(o.forward)
	s.Admin.GET("/outbox", web.Report(o.status))
	s.Admin.POST("/outbox/resend", web.Job(s.Log, o.resend))
	s.Metrics.MustRegister(telemetry.Gauge("outbox_unsent", "Messages that wait for the bus.",
		func(ctx context.Context) (float64, error) {
			status, err := o.status(ctx)
			return float64(status.Unsent), err
		}))
	return o, postgres.Migrate(ctx, s.DB, "outbox", migrations)
}

// Wake spares a committed message the wait for the next poll.
func (o *Outbox) Wake() { bus.Wake(o.wake) }

// Status is the answer of GET /admin/outbox.
type Status struct {
	Unsent int64 `json:"unsent"`
}

func (o *Outbox) status(ctx context.Context) (Status, error) {
	return postgres.One[Status](ctx, o.DB, `SELECT count(*) FROM outbox WHERE unsent`)
}
