// Package request lets the outbox name, in a message, the idempotent request that has sent it.
package request

import "context"

type key struct{}

// With returns the context for one request's work.
func With(ctx context.Context, id string) context.Context { return context.WithValue(ctx, key{}, id) }

// ID is empty outside With.
func ID(ctx context.Context) string {
	id, _ := ctx.Value(key{}).(string)
	return id
}
