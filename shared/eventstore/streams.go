// Package eventstore keeps what happened to a thing, and works out its state from that.
//
// What happened to one gift card is its stream: issued 100, redeemed 30. To fold a stream
// is to apply its events in order, which gives the state: a card with 70 on it.
//
//	var cards = eventstore.Streams[Card, CardEvent]{
//		Table:  "card_events",
//		States: "cards",
//		Key:    "card_id",
//		Types:  []eventstore.Type{Issued, Redeemed},
//		Apply:  Card.apply,
//	}
//
//	card, _, err := cards.Update(ctx, tx, id, func(c Card) ([]CardEvent, error) { return c.redeem(30) })
//
// The service owns both tables, and the fields of its structs are their columns.
// All that the package needs is a PostgreSQL database. docs/eventstore.md has the tables.
package eventstore

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/postgres"
)

// Streams describes the streams of one kind of thing. S is its state, and E its event.
// The zero S is the state before the first event.
type Streams[S any, E Event] struct {
	// Table holds the events. Its columns are Key, version, at, and one for each field of E.
	// Its primary key is (Key, version).
	Table string
	// States holds a row for each stream, with a column for each field of S that has a db tag. Its primary key is Key.
	// The row is the stream's lock, and a copy for your queries. No decision is ever made on it.
	States string
	// Key is the column, in both tables, that says which stream a row belongs to.
	Key string

	// Types are the types of event that Apply knows. Any other is an error.
	Types []Type
	// Apply returns the state that follows from an event. It does no I/O, and reads no clock.
	Apply func(S, E) S

	// Rules, unless empty, turns snapshots on, which keep a long stream as fast as a short one.
	// They count only while this text stays the same, so embed the source file of Apply.
	// They need [Migrate], and an S that comes back whole from JSON.
	Rules string
}

// Event is a struct that embeds [Header], and has a field of the type [Type]. A tag names
// each field's column: `db:"amount"`. With `db:"reason,omitzero"`, the zero value is stored as NULL.
// A field that is a struct without a tag stands for its own fields.
type Event interface{ header() Header }

// Type says what happened, such as "redeemed".
type Type string

// Header is the part of an event that the store fills in.
type Header struct {
	Stream  string    `json:"-"`
	Version int64     `json:"version"` // its place in the stream, from 1
	At      time.Time `json:"at"`      // when it was appended, by the service's clock
}

func (h Header) header() Header       { return h }
func (h *Header) setHeader(to Header) { *h = to }

func withHeader[E Event](e E, h Header) E {
	any(&e).(interface{ setHeader(Header) }).setHeader(h)
	return e
}

//go:embed migrations
var migrations embed.FS

// Migrate creates the table of snapshots, and the trigger function eventstore_append_only.
// A service.Definition that names its Streams does that by itself.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "eventstore", migrations)
}

// store is a Streams that has been checked, with its names ready for SQL.
type store[S any, E Event] struct {
	Streams[S, E]
	layout
	events, states, key string // quoted
}

func (s Streams[S, E]) open() (store[S, E], error) {
	if s.Table == "" || s.States == "" || s.Key == "" || len(s.Types) == 0 || s.Apply == nil {
		return store[S, E]{}, fmt.Errorf("the streams in %q need Table, States, Key, Types and Apply", s.Table)
	}
	l, err := layoutOf[S, E](s.Key)
	if err != nil {
		return store[S, E]{}, fmt.Errorf("the streams in %s: %w", s.Table, err)
	}
	return store[S, E]{Streams: s, layout: l, events: quote(s.Table), states: quote(s.States), key: quote(s.Key)}, nil
}

// folded is a stream's state after some of its events.
type folded[S any] struct {
	state   S
	last    Header // of the last event; zero if there is none
	applied int    // the events since the start, or since the snapshot that it began with
}

// apply is the one way from an event to a state.
func (s store[S, E]) apply(f folded[S], e E) (folded[S], error) {
	h := e.header()
	if eventType := s.typeOf(e); !slices.Contains(s.Types, eventType) {
		return folded[S]{}, s.unknownType(eventType, h)
	}
	return folded[S]{state: s.Apply(f.state, e), last: h, applied: f.applied + 1}, nil
}
