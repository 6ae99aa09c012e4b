package scenario

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/internal/natschild"
	"example.com/bonuslab/workshop/stack"
)

// Comparison plays scenarios on all their casts.
type Comparison struct {
	Server   *embeddedpg.Server
	NATS     bool                               // JetStream as the bus
	Progress func(done, total int, last Result) // may be nil
}

// Run returns the results in the order of the scenarios and their casts. The
// rows of the table share one stack for each variant; a story has its own.
func (c Comparison) Run(ctx context.Context, scenarios []Scenario) ([]Result, error) {
	type part struct {
		Scenario
		index int
	}
	casts, parts, total := map[string]Cast{}, map[string][]part{}, 0
	for _, s := range scenarios {
		for _, cast := range s.Casts() {
			key := cast.Label
			if s.Story != nil {
				key += " in " + s.Name
			}
			casts[key], parts[key] = cast, append(parts[key], part{s, total})
			total++
		}
	}
	results, done := make([]Result, total), 0
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, key := range slices.Sorted(maps.Keys(casts)) {
		group.Go(func() error {
			return c.withStack(ctx, casts[key].Config, func(s *stack.Stack) (err error) {
				for _, p := range parts[key] {
					if results[p.index], err = p.Run(ctx, s, casts[key].Label); err != nil {
						return err
					}
					mu.Lock()
					if done++; c.Progress != nil {
						c.Progress(done, total, results[p.index])
					}
					mu.Unlock()
				}
				return nil
			})
		})
	}
	return results, group.Wait()
}

func (c Comparison) withStack(ctx context.Context, config stack.Config, use func(*stack.Stack) error) error {
	if c.NATS {
		url, stop, err := natschild.Start(ctx)
		if err != nil {
			return err
		}
		defer stop()
		config.BusURL, config.AckDeadline = url, natschild.AckDeadline
	}
	s, err := stack.New(ctx, c.Server, config)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}
