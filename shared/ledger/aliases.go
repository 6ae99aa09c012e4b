package ledger

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// These are the core's names, so that a service imports one package. The core documents them.

// Contracts and their handlers.
type (
	Consumer                   = core.Consumer
	Contract[T events.Data]    = core.Contract[T]
	Readers[T events.Data]     = core.Readers[T]
	HandlerFunc[T events.Data] = core.HandlerFunc[T]
	Message[T events.Data]     = core.Message[T]
	Effect[T events.Data]      = core.Effect[T]
	Receiver[T events.Data]    = core.Receiver[T]
	EffectKind                 = core.EffectKind
)

// ReadJSON is a reader for data that is a T, as a JSON object.
func ReadJSON[T events.Data](data []byte) (T, error) { return core.ReadJSON[T](data) }

// Handle is a business effect in the service's own database, such as a grant.
func Handle[T events.Data](handle HandlerFunc[T]) Effect[T] { return core.Handle(handle) }

// Project is an effect that only fills a table of its own, whose rows are told apart by the column key.
func Project[T events.Data](table, key string, handle HandlerFunc[T]) Effect[T] {
	return core.Project(table, key, handle)
}

// External is a call to another system, made once for each key, after the commit.
func External[T events.Data](receiver Receiver[T]) Effect[T] { return core.External(receiver) }

// The kinds of effect.
const (
	LocalEffect      = core.LocalEffect
	ProjectionEffect = core.ProjectionEffect
	ExternalEffect   = core.ExternalEffect
)

// What a Receiver's Call can know about a failure.
var (
	ErrNotSent = core.ErrNotSent // it is tried again
	ErrRefused = core.ErrRefused // it is parked
)

// The evidence.
type (
	Evidence     = core.Evidence
	Decision     = core.Decision
	DeliveryKind = core.DeliveryKind
)

// The decisions. The first three leave or find a receipt, the fourth is for Contract.Leaves, and the others park the message.
const (
	Recorded         = core.Recorded
	Suppressed       = core.Suppressed
	AlreadyPresent   = core.AlreadyPresent
	LeftToAnother    = core.LeftToAnother
	UpdateRequired   = core.UpdateRequired
	EnvelopeRejected = core.EnvelopeRejected
	PayloadRejected  = core.PayloadRejected
	IdentityConflict = core.IdentityConflict
	HandlerFailed    = core.HandlerFailed
	ManualDecision   = core.ManualDecision
)

// How a message reached a consumer.
const (
	InitialDelivery   = core.InitialDelivery
	DuplicateDelivery = core.DuplicateDelivery
	HistoricalReplay  = core.HistoricalReplay
	ControlledReplay  = core.ControlledReplay
)

// The requests and answers of the admin API.
type (
	Status          = core.Status
	Overview        = core.Overview
	ContractStatus  = core.ContractStatus
	Retire          = core.Retire
	Selection       = core.Selection
	ParkedFilter    = core.ParkedFilter
	ParkedSummary   = core.ParkedSummary
	ParkedReason    = core.ParkedReason
	DecideParked    = core.DecideParked
	DecidedParked   = core.DecidedParked
	Parked          = core.Parked
	ParkedMessage   = core.ParkedMessage
	Discard         = core.Discard
	Resolve         = core.Resolve
	Replay          = core.Replay
	Replayed        = core.Replayed
	PastOperation   = core.PastOperation
	Row             = core.Row
	ProjectionState = core.ProjectionState
	Compare         = core.Compare
	Diff            = core.Diff
	RowDiff         = core.RowDiff
	Switch          = core.Switch
	Switched        = core.Switched
)

// RecordOperation adds an operation to the list of what operators have done, once.
func RecordOperation(ctx context.Context, q postgres.Querier, o operation.Operation) error {
	return core.RecordOperation(ctx, q, o)
}

// Migrate creates or upgrades the ledger's tables. Attach does that too.
func Migrate(ctx context.Context, db *sql.DB) error { return core.Migrate(ctx, db) }
