// Package seam names the places at which the demo and the tests watch a service
// or break it. The names travel in a context, and do nothing by themselves.
package seam

import "context"

// Name is a step of a service whose transaction a fault can aim at.
type Name string

// The steps.
const (
	SaveUser       Name = "save-user"       // a story or an exercise inserts a user
	AddToOutbox    Name = "add-to-outbox"   // a service stores a message, beside the change that it tells of
	RecordEvidence Name = "record-evidence" // the ledger has run the handlers, and writes its decisions
	RecordCall     Name = "record-call"     // it writes what came of an external call
)

// BusListener is the application_name of the connections that wait for the bus's NOTIFY.
const BusListener = "bus-listener"

type (
	nameKey     struct{}
	explorerKey struct{}
)

// At marks the statements that get this context.
func At(ctx context.Context, name Name) context.Context {
	return context.WithValue(ctx, nameKey{}, name)
}

// Of returns the mark of a context, or "".
func Of(ctx context.Context) Name {
	name, _ := ctx.Value(nameKey{}).(Name)
	return name
}

// Explorer tells a ledger that shared/explore runs it, on tables that are ready.
// The ledger sets the fields, which do the work of its Run one step after another.
type Explorer struct {
	WorkOffQueues func(context.Context) error // tries what is untried or due
	MakeCalls     func(context.Context) error // makes the external calls that are due
}

// WithExplorer marks the context in which a ledger is made.
func WithExplorer(ctx context.Context, e *Explorer) context.Context {
	return context.WithValue(ctx, explorerKey{}, e)
}

// ExplorerOf returns the explorer of a context, or nil.
func ExplorerOf(ctx context.Context) *Explorer {
	e, _ := ctx.Value(explorerKey{}).(*Explorer)
	return e
}
