package core

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/shared/events"
)

// Contract says what one consumer accepts and what it does with it. Changing
// either makes a new contract, with the next number after the @.
type Contract[T events.Data] struct {
	Name          string // such as members@2
	Owner         string // who decides about its parked messages
	Sources       []string
	Type          string
	Readers       Readers[T]
	ResultVersion int
	Effect        Effect[T]

	// Unguarded turns receipts off, so that every delivery reaches the effect.
	// It exists to show what goes wrong.
	Unguarded bool
}

// Readers holds a reader of the data for each accepted schema version. Any
// other version is parked, however similar its fields look. Readers run
// concurrently.
type Readers[T events.Data] map[int]func(data []byte) (T, error)

// Message is a delivery that a contract has accepted and has no receipt for.
type Message[T events.Data] struct {
	Source, ID, Type string
	Time             time.Time // zero if the message has none
	Data             T

	outcome *outcome
}

// BatchHandler writes the effects of a batch in the ledger's transaction, and
// returns the messages that took effect. The others count as already present.
// One subject can appear twice in a batch. Other batches run at the same time,
// so a handler takes its locks in key order.
type BatchHandler[T events.Data] func(ctx context.Context, tx *sql.Tx, batch []Message[T]) ([]Message[T], error)

// EffectKind says where an effect lands, and so what a replay can do.
type EffectKind string

// The kinds of effect.
const (
	LocalEffect      EffectKind = "local"
	ProjectionEffect EffectKind = "projection"
	ExternalEffect   EffectKind = "external"
)

// Effect is what a contract does. Local, Projection and External make one.
type Effect[T events.Data] struct {
	kind       EffectKind
	handle     BatchHandler[T]
	table, key string
	receiver   Receiver[T]
}

// Local is a business effect in the service's own database.
func Local[T events.Data](handle BatchHandler[T]) Effect[T] {
	return Effect[T]{kind: LocalEffect, handle: handle}
}

// Projection fills a table of its own, whose rows are told apart by the column key.
func Projection[T events.Data](table, key string, handle BatchHandler[T]) Effect[T] {
	return Effect[T]{kind: ProjectionEffect, handle: handle, table: table, key: key}
}

// External is a call to another system, made once for each subject, after the commit.
func External[T events.Data](receiver Receiver[T]) Effect[T] {
	return Effect[T]{kind: ExternalEffect, receiver: receiver}
}

// Receiver is another system.
type Receiver[T events.Data] struct {
	// Call makes the call. An error means that the outcome is unknown, unless
	// it wraps ErrNotSent or ErrRefused.
	Call    func(context.Context, T) error
	Timeout time.Duration

	// Idempotent is the receiver's promise that a repeated call does no harm.
	Idempotent bool
}

// Consumer is a Contract of any message type.
type Consumer interface{ consumer() *consumer }

func (c Contract[T]) consumer() *consumer {
	erased := &consumer{
		name: c.Name, owner: c.Owner, eventType: c.Type, sources: c.Sources, versions: slices.Sorted(maps.Keys(c.Readers)),
		resultVersion: c.ResultVersion, unguarded: c.Unguarded,
		effect: c.Effect.kind, table: c.Effect.table, key: c.Effect.key,
		idempotent: c.Effect.receiver.Idempotent, callTimeout: c.Effect.receiver.Timeout,
		read: c.read, handle: c.handle, call: c.call,
	}
	if c.Effect.kind == ExternalEffect {
		erased.handle = erased.queueCalls
	}
	return erased
}

// recoverPanic turns a panic in a contract's code into the failure of its message.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

func (c Contract[T]) read(version int, data []byte) (_ events.Data, err error) {
	defer recoverPanic(&err)
	return c.Readers[version](data)
}

func (c Contract[T]) call(ctx context.Context, data events.Data) (err error) {
	defer recoverPanic(&err)
	return c.Effect.receiver.Call(ctx, data.(T))
}

func (c Contract[T]) handle(ctx context.Context, tx *sql.Tx, accepted []*outcome) (effective []*outcome, err error) {
	defer recoverPanic(&err)
	batch := make([]Message[T], len(accepted))
	for i, o := range accepted {
		batch[i] = Message[T]{o.Source, o.ID, o.Type, o.Time, o.data.(T), o}
	}
	done, err := c.Effect.handle(ctx, tx, batch)
	for _, m := range done {
		effective = append(effective, m.outcome)
	}
	return effective, err
}
