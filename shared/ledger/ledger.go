// Package ledger turns at-least-once delivery into effects that happen once, and
// records why each delivery did or did not have one. It runs on any Watermill
// router, and all that it needs is a PostgreSQL database.
//
// Write a handler and describe it in a [Contract]. Pass that to [New], and give
// [Ledger.Receive] to your router; or list it in a service.Definition, which does
// both. examples/router is a whole program, and docs/ledger.md is the manual.
//
// To read the code, start with batch.go: every delivery and every replay goes
// through its tryOnce.
package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Config says what a ledger runs. Only Contracts is required.
type Config struct {
	Contracts []Consumer
	Enabled   []string     // the names of the contracts to run; all if empty
	Log       *slog.Logger // slog.Default() if nil
	Program   string       // the operator's program, for hints such as "run bonus replay"

	// Envelope says what a message is, if the messages are not CloudEvents. Its
	// error parks the message. A replay calls it again, with the UUID, metadata
	// and payload that first arrived. It must give every delivery of a message the same id.
	Envelope func(*message.Message) (Envelope, error)

	// OnCommit is told the decisions of each transaction, for metrics and traces.
	OnCommit func(ctx context.Context, began time.Time, decided []Decided)

	// OnPublish is called after each commit in which a handler has added to the outbox.
	// Set it to that outbox's Wake, or the message waits for the next poll.
	OnPublish func()

	// Clock says when a retry is due, and handlers read it with clock.Now. If nil, it is the system's.
	Clock *clock.Clock

	// SkipPauses makes every retry due at once, but for those that Later asks for. It is for tests.
	SkipPauses bool

	// BeforeHandlers runs first in each transaction that takes deliveries. Its error counts as an outage.
	BeforeHandlers func(context.Context, *sql.Tx) error

	// BeforeCalls runs before the ledger makes external calls that are unsafe to
	// repeat. While it returns an error, none is made.
	BeforeCalls func(ctx context.Context, eventType string) error
}

// Ledger processes the messages of one service.
type Ledger struct {
	db        *sql.DB
	config    Config
	consumers []*consumer
	replica   string // this process's name in ledger_replicas
	running   atomic.Bool
	explored  bool // shared/explore says who goes on, so no wait for a lock may end by itself

	forgetting Forgetting // zero if the contracts have none

	hasRetries              chan struct{} // wakes their workers
	patience, retryPatience patience
}

//go:embed migrations
var migrations embed.FS

// New creates or upgrades the ledger's tables, whose names start with ledger_.
// The handlers' tables must be in the same database. The caller closes db.
func New(ctx context.Context, db *sql.DB, config Config) (*Ledger, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Clock = cmp.Or(config.Clock, &clock.Clock{})
	l := &Ledger{db: db, config: config, replica: events.NewID(), hasRetries: make(chan struct{}, 1)}
	if err := l.declare(config.Contracts, config.Enabled); err != nil {
		return nil, err
	}
	if explorer := seam.ExplorerOf(ctx); explorer != nil {
		l.runUnder(explorer)
		return l, nil
	}
	if err := Migrate(ctx, db); err != nil {
		return nil, err
	}
	if err := l.adoptProjections(ctx); err != nil {
		return nil, err
	}
	if err := l.register(ctx); err != nil {
		return nil, err
	}
	if _, err := l.sayAlive(ctx, limits.ReplicaLease); err != nil {
		return nil, err
	}
	return l, nil
}

// Migrate creates or upgrades the ledger's tables. New does that
// too, so call it only to migrate in a step of its own.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "ledger", migrations)
}

// Run does the ledger's background work. It tells other replicas which contracts
// run here, works off their queues, retries what has failed, and makes their external calls.
// It returns nil once ctx has ended and the work under way has finished.
func (l *Ledger) Run(ctx context.Context) error {
	l.running.Store(true)
	var workers sync.WaitGroup
	workers.Go(func() { l.stayAlive(ctx) })
	workers.Go(func() { l.retryWhenDue(ctx) })
	for _, c := range l.enabled() {
		workers.Go(func() { l.workOffQueue(ctx, c) })
		if c.effect == ExternalEffect {
			workers.Go(func() { l.makeCalls(ctx, c) })
		}
	}
	workers.Wait()
	return nil
}
