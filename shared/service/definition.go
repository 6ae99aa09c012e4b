// Package service runs a service that a [Definition] describes:
//
//	var Service = service.Definition{
//		Name:       "referrals",
//		Migrations: migrations,
//		Contracts:  []ledger.Consumer{usersV1},
//		Routes:     addRoutes,
//	}
//
//	func main() { service.Main(Service) }
//
// It joins the ledger, the outbox, the bus and HTTP. It adds health checks,
// metrics, traces, the admin routes, the operator's commands and an orderly stop.
package service

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
)

// Definition is all that is particular to one service. Only Name is required.
type Definition struct {
	// Name is also the service's group on the bus, and the prefix of its environment variables.
	Name        string
	Description string // one sentence, for --help
	Address     string // where it listens unless --listen says otherwise

	// Migrations has the service's own goose files, in the folder "migrations".
	Migrations fs.FS
	// Uses has the Migrate function of each other package whose tables the service needs.
	// Those of the ledger, the outbox, the event store and idempotency need no mention.
	Uses []Migrate
	// Streams has each of the service's eventstore.Streams. With them come the table of snapshots and the audit command.
	Streams []eventstore.Auditor

	// Contracts say which messages the service reads, and what it does with them.
	Contracts []ledger.Consumer
	// Enabled names the contracts that run unless --consumers names others. If it is empty, all run.
	Enabled []string

	// Publishes names each version of each message that the service sends, its timers too.
	// From it and the contracts comes the AsyncAPI document.
	Publishes []Message
	// Schemas has a JSON Schema for the data of each message that shared/events lacks, as schemas/TYPE.v1.json.
	Schemas fs.FS

	// OwnEvents say how the service gets back what its own messages stood for, once a restore has lost that.
	// A message that a handler has published needs none: the handler runs again.
	OwnEvents []OwnEvent
	// StaysOpen is for a service whose requests are safe while it lacks some of its past. Any other refuses those
	// that write, with 503, until it has caught up.
	StaysOpen bool

	// Routes adds the service's own HTTP routes, and OpenAPI describes them, in YAML.
	Routes  func(*Service)
	OpenAPI []byte

	// Forget deletes what the service has stored about a user, and says how many rows that was.
	// If it knows no such user, it returns sql.ErrNoRows. With it come the forget command and the
	// contract forget@1, which reads user.forgotten. Both also erase the user's timers and
	// stored answers, and the service's copy of each message that it has read about them.
	Forget func(ctx context.Context, tx *sql.Tx, user string) (rows int64, err error)
	// PersonalTopics are the topics, read or published, whose messages hold more about a user than their id.
	// A forgotten user's are erased from the outbox and the bus too, so other services lose them as well.
	PersonalTopics []string
	// KeptTopics are the exception to Forget: their messages hold only the id, and are still handled afterwards.
	// Their timers stay.
	KeptTopics []string

	// Prepare runs at each start: after the migrations, and before any message or
	// request is taken. Its error stops the start.
	Prepare func(context.Context, *Start) error
	// Workers run beside the service until their context ends. An error stops the service.
	Workers []func(context.Context, *Service) error
	// Prune is the service's own part of the prune command. It runs before the shared parts.
	Prune func(context.Context, *sql.DB, *retention.Run) error

	// Commands are the program's own. One that is named projections, audit or forget replaces the usual one.
	Commands []cli.Command
	// HelpValues fill in ${name} in the help of flags. The value of "consumers" describes Enabled.
	HelpValues map[string]string
}

// Migrate is a package's function that creates or upgrades its tables.
type Migrate func(context.Context, *sql.DB) error

//go:embed migrations
var migrations embed.FS

// migrateRecovery keeps its versions under a name that the generator gives to no service.
func migrateRecovery(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "service_recovery", migrations)
}

// Migrate creates or upgrades every table in the service's database. Serve does that too.
func (d Definition) Migrate(ctx context.Context, db *sql.DB) error {
	packages := []Migrate{idempotency.Migrate, outbox.Migrate, migrateRecovery}
	if d.hasLedger() {
		packages = append(packages, ledger.Migrate)
	}
	if len(d.Streams) > 0 {
		packages = append(packages, eventstore.Migrate)
	}
	for _, migrate := range append(packages, d.Uses...) {
		if err := migrate(ctx, db); err != nil {
			return err
		}
	}
	if d.Migrations == nil {
		return nil
	}
	return postgres.Migrate(ctx, db, d.Name, d.Migrations)
}

func (d Definition) hasLedger() bool { return len(d.contracts()) > 0 }
