// Package outbox publishes a message if and only if its transaction commits.
//
// [Send] stores a message in a table, the outbox, in the caller's transaction; a
// ledger's handler calls [Publish] instead. [Outbox.Run], the forwarder, hands the
// stored messages to any Watermill publisher, at least once. A message with an At
// is a timer, and waits for that time. All that it needs is a PostgreSQL database.
// examples/router is a whole program.
package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"log/slog"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// Config holds an outbox's settings. The zero value will do.
type Config struct {
	Name   string       // of the sender, for the list of operations
	Log    *slog.Logger // slog.Default() if nil
	System string       // the broker's name in a trace, such as kafka

	// IsRefusal says whether a publisher's error is one that no second try can mend, such as
	// a message that is too large. That message is set aside, and the others go on.
	// If IsRefusal is nil, every error is tried again.
	IsRefusal func(error) bool

	// Clock says when a timer is due. If nil, it is the system's.
	Clock *clock.Clock

	// Record notes a resend in the list of what operators have done. If nil, it is RecordOperation.
	Record operation.Recorder

	// OnBusLoss, unless nil, runs in the transaction that finds that the bus has lost messages.
	OnBusLoss func(context.Context, *sql.Tx) error
}

// Outbox forwards the messages of one database.
type Outbox struct {
	db        *sql.DB
	publisher message.Publisher
	busLog    Log // the publisher, if its topics can be read back; else nil
	config    Config

	wake        chan struct{}
	resendAsked atomic.Bool
}

// New creates or upgrades the outbox's tables, whose names start with outbox.
// The caller closes db and the publisher.
func New(ctx context.Context, db *sql.DB, publisher message.Publisher, config Config) (*Outbox, error) {
	if err := Migrate(ctx, db); err != nil {
		return nil, err
	}
	return newOutbox(db, publisher, config), nil
}

func newOutbox(db *sql.DB, publisher message.Publisher, config Config) *Outbox {
	config.Name = cmp.Or(config.Name, "the outbox")
	config.Log = cmp.Or(config.Log, slog.Default())
	config.System = cmp.Or(config.System, "watermill")
	config.Clock = cmp.Or(config.Clock, &clock.Clock{})
	if config.IsRefusal == nil {
		config.IsRefusal = func(error) bool { return false }
	}
	if config.Record == nil {
		config.Record = RecordOperation
	}
	if config.OnBusLoss == nil {
		config.OnBusLoss = func(context.Context, *sql.Tx) error { return nil }
	}
	o := &Outbox{db: db, publisher: publisher, config: config, wake: make(chan struct{}, 1)}
	if log, isLog := publisher.(Log); isLog {
		o.busLog = impatientLog{Log: log}
	}
	return o
}

//go:embed migrations
var migrations embed.FS

// Migrate creates or upgrades the outbox's tables. New does that too, so call it only to migrate in a step of its own.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "outbox", migrations)
}

// Wake spares a committed message the wait for the next poll, which is a second at most.
// A service calls it by itself, after its handlers and its routes.
func (o *Outbox) Wake() { wait.Wake(o.wake) }
