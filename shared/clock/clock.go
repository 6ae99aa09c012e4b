// Package clock is the time of a service. Envelopes, timers and retries all read
// one clock, so a test that advances it need not wait for any of them.
//
// A handler, a route or a worker calls [Now] in place of time.Now.
package clock

import (
	"context"
	"sync"
	"time"
)

// Now is the time by the clock of the service that ctx belongs to. Outside a service, it is the system's.
func Now(ctx context.Context) time.Time {
	if c, found := ctx.Value(key{}).(*Clock); found {
		return c.Now()
	}
	return time.Now()
}

type key struct{}

// With gives a context its clock. A service and a ledger do that for the code that they call.
func With(ctx context.Context, c *Clock) context.Context { return context.WithValue(ctx, key{}, c) }

// Clock runs with the system's, and ahead of it by all that Advance has added. The zero value is ready for use.
type Clock struct {
	mu       sync.Mutex
	stopped  time.Time // unless zero, in place of the system's time
	ahead    time.Duration
	advanced chan struct{} // closed by the next Advance
}

// Stopped is a clock that only Advance moves.
func Stopped(at time.Time) *Clock { return &Clock{stopped: at} }

// Now is the time by this clock.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped.IsZero() {
		return c.stopped.Add(c.ahead)
	}
	return time.Now().Add(c.ahead)
}

// Advance moves the clock on, and wakes whoever sleeps until a time that has now come.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += d
	if c.advanced != nil {
		close(c.advanced)
		c.advanced = nil
	}
}

// Sleep returns when a time has come, wake has a signal, or ctx has ended. wake may be nil.
func (c *Clock) Sleep(ctx context.Context, until time.Time, wake <-chan struct{}) {
	for {
		advanced := c.nextAdvance()
		select {
		case <-advanced:
			continue
		case <-time.After(until.Sub(c.Now())):
		case <-wake:
		case <-ctx.Done():
		}
		return
	}
}

func (c *Clock) nextAdvance() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.advanced == nil {
		c.advanced = make(chan struct{})
	}
	return c.advanced
}
