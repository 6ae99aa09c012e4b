// Package later is the clock that a participant's answer reads in the place of time.Now.
package later

import (
	"sync/atomic"
	"time"
)

// Clock tells the present.
type Clock func() time.Time

var (
	followed atomic.Pointer[Clock]
	overlaid string // set by the linker
)

// Overlaid says that this program was built so that its answer reads this clock.
func Overlaid() bool { return overlaid != "" }

// Follow moves the whole process's time by as many whole days as a clock is ahead.
// So it goes on running, and a deadline still lies ahead of it.
func Follow(c Clock) { followed.Store(&c) }

// Now stands for time.Now.
func Now() time.Time {
	now := time.Now()
	if c := followed.Load(); c != nil {
		return now.Add((*c)().Sub(now).Round(24 * time.Hour))
	}
	return now
}

// Since stands for time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until stands for time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
