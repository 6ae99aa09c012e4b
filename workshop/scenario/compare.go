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
	programmes, total := plan(scenarios)

	results := make([]Result, total)
	done := 0
	var mu sync.Mutex
	record := func(index int, result Result) {
		mu.Lock()
		defer mu.Unlock()
		results[index] = result
		done++
		if c.Progress != nil {
			c.Progress(done, total, result)
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, key := range slices.Sorted(maps.Keys(programmes)) {
		p := programmes[key]
		group.Go(func() error {
			return c.withStack(ctx, p.cast.Config, func(s *stack.Stack) error { return p.play(ctx, s, record) })
		})
	}
	return results, group.Wait()
}

// programme is the scenarios that one stack plays, in turn.
type programme struct {
	cast  Cast
	parts []part
}

type part struct {
	Scenario
	index int // of its result
}

// plan returns a programme for each stack, and the number of results.
func plan(scenarios []Scenario) (programmes map[string]programme, total int) {
	programmes = map[string]programme{}
	for _, s := range scenarios {
		for _, cast := range s.Casts() {
			key := cast.Label
			if s.Story != nil {
				key += " in " + s.Name
			}
			parts := append(programmes[key].parts, part{Scenario: s, index: total})
			programmes[key] = programme{cast: cast, parts: parts}
			total++
		}
	}
	return programmes, total
}

func (p programme) play(ctx context.Context, on *stack.Stack, record func(index int, result Result)) error {
	for _, part := range p.parts {
		result, err := part.Run(ctx, on, p.cast)
		if err != nil {
			return err
		}
		record(part.index, result)
	}
	return nil
}

func (c Comparison) withStack(ctx context.Context, config stack.Config, use func(*stack.Stack) error) error {
	if c.NATS {
		url, stop, err := natschild.Start(ctx)
		if err != nil {
			return err
		}
		defer stop()
		config.BusURL = url
		config.AckDeadline = natschild.AckDeadline
	}

	s, err := stack.New(ctx, c.Server, config)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}
