package ledger

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/shared/events"
)

// HandlerFunc is a plain handler: it writes the effect of one message in tx.
// The ledger commits that together with the message's receipt.
//
// It returns true if it had an effect, and false if it found the work done already.
// After an error or a panic its writes are undone, and the message is tried again after
// each of the contract's Retries, and then parked. [Later] and [Permanent] change that.
//
// Messages that arrive together may share tx. They come in the order of
// arrival, and each sees the writes of those before it; in a Concurrent contract
// that holds only among the messages about one subject. A message that fails or waits
// for a lock holds up only the later ones about its subject. A slow retry runs beside
// the other messages, as other replicas do, so a handler must be safe to run twice at once.
// It may take its locks in any order: after a deadlock the ledger uses smaller transactions.
type HandlerFunc[T events.Data] func(ctx context.Context, tx *sql.Tx, m Message[T]) (done bool, err error)

// Message is a delivery that a contract has accepted and has no receipt for.
type Message[T events.Data] struct {
	Source, ID, Type string
	Time             time.Time // zero if the message has none
	Data             T

	// The W3C trace context that it came with, or empty.
	TraceParent, TraceState string

	outcome *outcome
}

// Effect is what a contract does. Handle, Project and External make one.
type Effect[T events.Data] struct {
	kind       EffectKind
	handle     HandlerFunc[T]
	twin       BatchHandler[T]
	table, key string
	receiver   Receiver[T]
}

// Handle is a business effect in the service's own database, such as a grant.
func Handle[T events.Data](handle HandlerFunc[T]) Effect[T] {
	return Effect[T]{kind: LocalEffect, handle: handle}
}

// Project is an effect that only fills a table of its own, whose rows are told
// apart by the column key. A replay can fill a new version beside the old one.
func Project[T events.Data](table, key string, handle HandlerFunc[T]) Effect[T] {
	return Effect[T]{kind: ProjectionEffect, handle: handle, table: table, key: key}
}

// EffectKind says where an effect lands, and so what a replay can do.
type EffectKind string

// The kinds of effect.
const (
	LocalEffect      EffectKind = "local"
	ProjectionEffect EffectKind = "projection"
	ExternalEffect   EffectKind = "external"
)

// BatchHandler does for many messages at once what a plain handler does for
// each, and returns those that had an effect. One subject can appear twice.
type BatchHandler[T events.Data] func(ctx context.Context, tx *sql.Tx, batch []Message[T]) ([]Message[T], error)

// InBatches is the same effect, with a batch handler beside the plain one, which still gets what has been queued.
// A batch handler is faster and harder to get right, so test that the two agree.
func (e Effect[T]) InBatches(twin BatchHandler[T]) Effect[T] {
	e.twin = twin
	return e
}

func messageOf[T events.Data](o *outcome) Message[T] {
	return Message[T]{
		Source:      o.Source,
		ID:          o.ID,
		Type:        o.Type,
		Time:        o.Time,
		Data:        o.data.(T),
		TraceParent: o.TraceParent,
		TraceState:  o.TraceState,
		outcome:     o,
	}
}

func (c Contract[T]) handleOne(ctx context.Context, tx *sql.Tx, o *outcome) (done bool, err error) {
	defer recoverPanic(&err)
	return c.Effect.handle(ctx, tx, messageOf[T](o))
}

func (c Contract[T]) handleAll(ctx context.Context, tx *sql.Tx, accepted []*outcome) (effective []*outcome, err error) {
	defer recoverPanic(&err)
	batch := make([]Message[T], len(accepted))
	for i, o := range accepted {
		batch[i] = messageOf[T](o)
	}
	done, err := c.Effect.twin(ctx, tx, batch)
	for _, m := range done {
		effective = append(effective, m.outcome)
	}
	return effective, err
}
