// Package published lets the ledger learn that a handler has added to the
// outbox, so that the forwarder is woken after those commits and no others.
package published

import (
	"context"
	"sync/atomic"
)

type key struct{}

// Watch returns the context for one transaction's handlers.
func Watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, key{}, new(atomic.Bool))
}

// Note says that a message was added. Outside Watch it does nothing.
func Note(ctx context.Context) {
	if added, watched := ctx.Value(key{}).(*atomic.Bool); watched {
		added.Store(true)
	}
}

// Any says whether Note was called.
func Any(ctx context.Context) bool {
	added, watched := ctx.Value(key{}).(*atomic.Bool)
	return watched && added.Load()
}
