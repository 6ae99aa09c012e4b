package stack

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/workshop/process"
)

// Entry is an observation with its place in the journal.
type Entry struct {
	Number int `json:"number"`
	process.Observation
}

// Journal is what has been observed in a stack.
type Journal struct {
	lock    sync.Mutex
	entries []Entry
	count   int
	fired   map[process.Fault]int
}

const journalLength = 2000

// Add records an observation.
func (j *Journal) Add(o process.Observation) {
	j.lock.Lock()
	defer j.lock.Unlock()
	if o.At.IsZero() {
		o.At = time.Now()
	}
	if j.fired == nil {
		j.fired = map[process.Fault]int{}
	}
	if o.Kind == process.Fired {
		j.fired[o.Fault]++
	}
	j.count++
	kept := j.entries[max(0, len(j.entries)-journalLength):]
	j.entries = append(kept, Entry{Number: j.count, Observation: o})
}

// Note records something that an actor saw or did.
func (j *Journal) Note(actor, text string) {
	j.Add(process.Observation{Kind: process.Noted, From: actor, Text: text})
}

// Request records that one actor asks something of another.
func (j *Journal) Request(from, to, text string) {
	j.Add(process.Observation{Kind: process.Requested, From: from, To: to, Text: text})
}

// Since returns the entries after a number, in the order in which they
// happened, and the latest number.
func (j *Journal) Since(number int) (entries []Entry, latest int) {
	j.lock.Lock()
	defer j.lock.Unlock()
	newer := max(0, j.count-number)
	entries = append([]Entry{}, j.entries[max(0, len(j.entries)-newer):]...)
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return entries, j.count
}

// Forget empties the journal.
func (j *Journal) Forget() {
	j.lock.Lock()
	defer j.lock.Unlock()
	j.entries = nil
}

// Fired counts how often a fault has struck.
func (j *Journal) Fired(fault process.Fault) int {
	j.lock.Lock()
	defer j.lock.Unlock()
	return j.fired[fault]
}

const patience = 45 * time.Second

type morePatienceKey struct{}

// WithMorePatience lets each Until under the context wait that much longer.
func WithMorePatience(ctx context.Context, more time.Duration) context.Context {
	return context.WithValue(ctx, morePatienceKey{}, more)
}

// Until waits for a condition. An error from it counts as "not yet".
func Until(ctx context.Context, what string, holds func() (bool, error)) error {
	more, _ := ctx.Value(morePatienceKey{}).(time.Duration)
	deadline := time.Now().Add(patience + more)
	for ctx.Err() == nil {
		done, err := holds()
		switch {
		case done && err == nil:
			return nil
		case time.Now().After(deadline) && err != nil:
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		case time.Now().After(deadline):
			return fmt.Errorf("gave up waiting until %s", what)
		}
		wait.Pause(ctx, 10*time.Millisecond, nil)
	}
	return context.Cause(ctx)
}
