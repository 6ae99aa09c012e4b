// Package wait lets a worker sleep until there is work.
package wait

import (
	"context"
	"time"
)

// Pause waits until it is woken, the time has passed or ctx ends. wake may be nil.
func Pause(ctx context.Context, most time.Duration, wake <-chan struct{}) {
	select {
	case <-wake:
	case <-time.After(most):
	case <-ctx.Done():
	}
}

// Wake ends a Pause, or the next one. The channel has room for one signal.
func Wake(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
