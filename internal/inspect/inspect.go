// Package inspect asks our buses what the interface bus.Bus cannot.
package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Bus is what both of our buses can say. A bus that wraps one embeds it.
type Bus interface {
	// System is the broker's name in a trace.
	System() string

	// Groups names those that read a topic.
	Groups(ctx context.Context, topic string) ([]string, error)

	// Holes finds messages after a position that are gone from a topic, and were not removed on
	// purpose. It looks at least as far as until, and as the next message that is there.
	Holes(ctx context.Context, topic string, after, until int64) ([]Hole, error)

	// StrayTable names the table in which a stock watermill-sql publisher puts
	// a topic's messages, or is empty if there is none.
	StrayTable(ctx context.Context, topic string) (string, error)

	// Acked says, for each group that reads a topic, up to which position it has acked everything.
	Acked(ctx context.Context, topic string) (map[string]int64, error)

	// Oldest is the run at a topic's start that was published before a time, as far as the position until.
	Oldest(ctx context.Context, topic string, before time.Time, until int64) (Span, error)

	// Find visits the messages after a position whose payload holds a text, in any
	// letter case. It returns the position up to which it has looked.
	Find(ctx context.Context, topic string, after int64, lowerCase string, visit func(position int64, payload []byte)) (int64, error)

	// Prune removes every message up to a position, and Erase removes single ones. Neither leaves a hole.
	Prune(ctx context.Context, topic string, until int64) error
	Erase(ctx context.Context, topic string, positions []int64) error

	// Pruned is the position up to which Prune has removed a topic's messages.
	Pruned(ctx context.Context, topic string) (int64, error)
}

// Span is a run of positions, and how many messages it holds.
type Span struct{ First, Last, Messages int64 }

// Hole is a run of positions whose messages are gone.
type Hole struct{ First, Last int64 }

// Of returns what a bus can say. A user's own bus says nothing.
func Of(b message.Publisher) Bus {
	if ours, ok := b.(Bus); ok {
		return ours
	}
	return Unknown{}
}

// Unknown is a bus that says nothing, and cannot be asked what it holds.
type Unknown struct{}

func (Unknown) System() string                                              { return "watermill" }
func (Unknown) Groups(context.Context, string) ([]string, error)            { return nil, nil }
func (Unknown) Holes(context.Context, string, int64, int64) ([]Hole, error) { return nil, nil }
func (Unknown) StrayTable(context.Context, string) (string, error)          { return "", nil }
func (Unknown) Pruned(context.Context, string) (int64, error)               { return 0, nil }

func (Unknown) Acked(context.Context, string) (map[string]int64, error) {
	return nil, errors.ErrUnsupported
}
func (Unknown) Prune(context.Context, string, int64) error   { return errors.ErrUnsupported }
func (Unknown) Erase(context.Context, string, []int64) error { return errors.ErrUnsupported }

func (Unknown) Oldest(context.Context, string, time.Time, int64) (Span, error) {
	return Span{}, errors.ErrUnsupported
}

func (Unknown) Find(context.Context, string, int64, string, func(int64, []byte)) (int64, error) {
	return 0, errors.ErrUnsupported
}
