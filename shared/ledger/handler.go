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
// It returns true if it had an effect, and false if it found the work done
// already. After an error or a panic its writes are undone and it is tried
// again; a message that keeps failing is parked.
//
// Messages that arrive together may share tx. They come in the order of
// arrival, and each sees the writes of those before it; in a Concurrent contract
// that holds only among the messages about one subject. A handler may take its
// locks in any order: after a deadlock the ledger uses smaller transactions.
// A message that waits for a lock is tried later, and those about other subjects go ahead.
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
	handle     BatchHandler[T]
	table, key string
	receiver   Receiver[T]
}

// Handle is a business effect in the service's own database, such as a grant.
func Handle[T events.Data](handle HandlerFunc[T]) Effect[T] {
	return Effect[T]{kind: LocalEffect, handle: handle.oneByOne}
}

// Project is an effect that only fills a table of its own, whose rows are told
// apart by the column key. A replay can fill a new version beside the old one.
func Project[T events.Data](table, key string, handle HandlerFunc[T]) Effect[T] {
	return Effect[T]{kind: ProjectionEffect, handle: handle.oneByOne, table: table, key: key}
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

// InBatches is the same effect, with a batch handler in place of the plain one.
// It is faster and harder to get right, so test that the two agree.
func (e Effect[T]) InBatches(twin BatchHandler[T]) Effect[T] {
	e.handle = twin
	return e
}

func (handle HandlerFunc[T]) oneByOne(ctx context.Context, tx *sql.Tx, batch []Message[T]) ([]Message[T], error) {
	var effective []Message[T]
	watch := stopwatchOf(ctx)
	for i, m := range batch {
		watch.current.Store(m.outcome.delivery)
		if i > 0 && watch.timeIsUp() {
			return nil, errTimeIsUp
		}
		done, err := handle(ctx, tx, m)
		if err != nil {
			return nil, err
		}
		if done {
			effective = append(effective, m)
		}
	}
	return effective, nil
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

func (c Contract[T]) handle(ctx context.Context, tx *sql.Tx, accepted []*outcome) (effective []*outcome, err error) {
	defer recoverPanic(&err)
	batch := make([]Message[T], len(accepted))
	for i, o := range accepted {
		batch[i] = messageOf[T](o)
	}
	done, err := c.Effect.handle(ctx, tx, batch)
	for _, m := range done {
		effective = append(effective, m.outcome)
	}
	return effective, err
}
