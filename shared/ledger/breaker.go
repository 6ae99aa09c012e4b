package ledger

import (
	"errors"
	"sync"
	"time"
)

// breaker spares a receiver that keeps failing, and the operator the items that
// its failures would park. After a few in a row it lets one call through at a
// time, with a growing pause before each, until one succeeds.
type breaker struct {
	mu        sync.Mutex
	successes int // since the last failure
	failures  int // in a row
	pause     time.Duration
	until     time.Time
	restUntil time.Time // as the receiver has asked; a call that was under way and succeeds does not end it
}

const (
	fewFailures  = 3
	firstCalls   = 4 // at once; each success allows one more
	callsAtOnce  = 16
	longestPause = 30 * time.Second
)

// allowed is how many calls may be under way now.
func (b *breaker) allowed() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case time.Now().Before(b.restUntil):
		return 0
	case b.failures < fewFailures:
		return min(firstCalls+b.successes, callsAtOnce)
	case time.Now().Before(b.until):
		return 0
	}
	return 1
}

// restFor allows no call for a while.
func (b *breaker) restFor(pause time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if until := time.Now().Add(pause); until.After(b.restUntil) {
		b.restUntil = until
	}
}

// reset is for an operator who expects the receiver to work again.
func (b *breaker) reset() {
	b.note(nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.restUntil = time.Time{}
}

// note takes in the outcome of a call, and says whether calls are paused.
func (b *breaker) note(failure error) (paused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if failure == nil {
		b.successes++
		b.failures = 0
		b.pause = 0
		b.until = time.Time{}
		return false
	}
	b.successes = 0
	b.failures++
	if b.failures >= fewFailures && time.Now().After(b.until) {
		b.pause = min(max(2*b.pause, time.Second), longestPause)
		if errors.Is(failure, ErrRefused) { // the receiver is up, and may take the next one
			b.pause = time.Second / 2
		}
		b.until = time.Now().Add(b.pause)
	}
	return b.failures >= fewFailures
}
