package bus

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// Remover is what prune and forget need of a bus.
type Remover interface {
	// Oldest is the run at a topic's start that was published before a time, as far as the position until.
	Oldest(ctx context.Context, topic string, before time.Time, until int64) (Span, error)

	// Find visits the messages that may be about some users, whose ids are in lower case.
	// It leaves out those whose envelope plainly names another subject. The caller judges the rest.
	Find(ctx context.Context, topic string, users []string, visit func(position int64, payload []byte)) error

	// Copies are the positions of the messages that have these bytes, as far as limits.MessageBytes.
	Copies(ctx context.Context, topic string, payload []byte) ([]int64, error)

	// Prune removes every message up to a position, and Erase removes single ones. Neither leaves a hole.
	Prune(ctx context.Context, topic string, until int64) error
	Erase(ctx context.Context, topic string, positions []int64) error

	// Pruned is the position up to which Prune has removed a topic's messages.
	Pruned(ctx context.Context, topic string) (int64, error)
}

// Span is a run of positions, and how many messages it holds.
type Span struct {
	First, Last, Messages int64
	Blocked               int64 // further messages that are as old, but lie behind a newer one
}

// plainSubject is a CloudEvent's subject in lower case, if it stands before the data. Otherwise it is empty.
// It is far faster than parsing. On PostgreSQL, an index holds the same, from the function bus_plain_subject.
func plainSubject(payload []byte) string {
	_, attributes, _ := bytes.Cut(payload[:min(len(payload), 4096)], []byte("{"))
	attributes, _, _ = bytes.Cut(attributes, []byte("{"))
	attributes = bytes.ReplaceAll(attributes, []byte(" "), nil)
	_, subject, _ := bytes.Cut(attributes, []byte(`"subject":"`))
	subject, _, _ = bytes.Cut(subject, []byte(`"`))
	return string(bytes.ToLower(subject))
}

// removed is the positions of a topic whose messages were removed on purpose.
type removed struct {
	Pruned int64   `json:"pruned"` // all up to here
	Erased []int64 `json:"erased"` // single ones after that, in order
}

// cutFrom returns what is left of some holes without those positions.
func (r removed) cutFrom(holes []Hole) (left []Hole) {
	for _, h := range holes {
		h.First = max(h.First, r.Pruned+1)
		from, _ := slices.BinarySearch(r.Erased, h.First)
		for _, erased := range r.Erased[from:] {
			if erased > h.Last {
				break
			}
			if erased > h.First {
				left = append(left, Hole{First: h.First, Last: erased - 1})
			}
			h.First = erased + 1
		}
		if h.First <= h.Last {
			left = append(left, h)
		}
	}
	return left
}
