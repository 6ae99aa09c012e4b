// Package inspect asks our buses what the interface bus.Bus cannot.
package inspect

import (
	"context"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Bus is what both of our buses can say. A bus that wraps one embeds it.
type Bus interface {
	// System is the broker's name in a trace.
	System() string

	// Groups names those that read a topic.
	Groups(ctx context.Context, topic string) ([]string, error)

	// Holes finds messages after a position that are gone from a topic. It looks
	// at least as far as until, and as the next message that is there.
	Holes(ctx context.Context, topic string, after, until int64) ([]Hole, error)

	// StrayTable names the table in which a stock watermill-sql publisher puts
	// a topic's messages, or is empty if there is none.
	StrayTable(ctx context.Context, topic string) (string, error)
}

// Hole is a run of positions whose messages are gone.
type Hole struct{ First, Last int64 }

// Of returns what a bus can say. A user's own bus says nothing.
func Of(b message.Publisher) Bus {
	if ours, ok := b.(Bus); ok {
		return ours
	}
	return Unknown{}
}

// Unknown is a bus that says nothing.
type Unknown struct{}

func (Unknown) System() string                                              { return "watermill" }
func (Unknown) Groups(context.Context, string) ([]string, error)            { return nil, nil }
func (Unknown) Holes(context.Context, string, int64, int64) ([]Hole, error) { return nil, nil }
func (Unknown) StrayTable(context.Context, string) (string, error)          { return "", nil }
