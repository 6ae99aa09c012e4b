package cli

import (
	"context"

	"example.com/bonuslab/shared/web"
)

// RunJob runs a long job in the service, and shows how many of what are done.
func RunJob[Out, In any](ctx context.Context, r Remote, path string, in In, what string) (Out, error) {
	show, done := Progress(what)
	defer done()
	return web.RunJob[Out](ctx, r.Client(), path, in, show)
}
