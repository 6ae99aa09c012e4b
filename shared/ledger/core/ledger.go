// Package core is the ledger, for any Watermill router. It turns at-least-once
// delivery into effects that happen once, and records why each delivery did or
// did not have one. All that it needs is a PostgreSQL database.
//
// Write a handler and describe it in a [Contract]. Pass that to [New], and give
// [Ledger.Receive] to your router. examples/router is a whole program, and
// docs/glossary.md defines the words.
//
// To read the code, start with batch.go: it is the one transaction that every
// delivery and every replay goes through.
package core

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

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

	// BeforeCalls runs before the ledger makes external calls that are unsafe to
	// repeat. While it returns an error, none is made.
	BeforeCalls func(ctx context.Context, eventType string) error
}

// Ledger processes the messages of one service.
type Ledger struct {
	db        *sql.DB
	config    Config
	consumers []*consumer
	queued    chan struct{} // wakes the worker of external calls
	dryRuns   sync.Mutex
}

//go:embed migrations
var migrations embed.FS

// New creates or upgrades the ledger's tables, whose names start with ledger_.
// The handlers' tables must be in the same database. The caller closes db.
func New(ctx context.Context, db *sql.DB, config Config) (*Ledger, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	l := &Ledger{db: db, config: config, queued: make(chan struct{}, 1)}
	if err := l.declare(config.Contracts, config.Enabled); err != nil {
		return nil, err
	}
	if err := postgres.Migrate(ctx, db, "ledger", migrations); err != nil {
		return nil, err
	}
	if config.Envelope != nil {
		if err := migrateHeaders(ctx, db); err != nil {
			return nil, err
		}
	}
	if err := l.adoptProjections(ctx); err != nil {
		return nil, err
	}
	return l, nil
}
