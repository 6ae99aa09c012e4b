package operator

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// choice is the flags with which an action chooses its items, if they are not named by number.
type choice struct {
	ledger.ParkedFilter `embed:""`
	All                 bool `env:"-" help:"Every open item."`
	DryRun              bool `help:"Only say which items the filter chooses."`
}

func (c choice) withoutFilter() error {
	if c.ParkedFilter != (ledger.ParkedFilter{}) || c.All || c.DryRun {
		return problem.Invalid("give either numbers, or a filter such as --consumer or --all; --dry-run needs a filter")
	}
	return nil
}

func (c choice) decide(ctx context.Context, r cli.Remote, why operation.Request, as, done string) error {
	request := ledger.DecideParked{As: as, ParkedFilter: c.ParkedFilter, All: c.All, DryRun: c.DryRun, Request: why}
	result, err := cli.RunJob[ledger.DecidedParked](ctx, r, "/admin/parked/decide", request, "items")
	if err != nil {
		return err
	}
	return cli.Print(r.Output, result, func() {
		if result.DryRun {
			fmt.Printf("Dry run: %s would be %s.\n", text.Count(result.Items, "item"), done)
		} else {
			fmt.Printf("Done: %s %s.\n", text.Count(result.Items, "item"), done)
		}
		if result.Items > 0 {
			fmt.Println()
			printSummary(result.ParkedSummary)
		}
	})
}

type parkedDiscard struct {
	ledger.Discard `embed:""`
	Choice         choice `embed:""`
	cli.Remote     `embed:""`
}

func (c parkedDiscard) Run(ctx context.Context) error {
	if len(c.Numbers) == 0 {
		return c.Choice.decide(ctx, c.Remote, c.Request, "discarded", "discarded")
	}
	if err := c.Choice.withoutFilter(); err != nil {
		return err
	}
	return act(ctx, c.Remote, "/admin/parked/discard", c.Discard, "Discarded. The bytes and the evidence stay.")
}

type parkedResolve struct {
	ledger.Resolve `embed:""`
	Choice         choice `embed:""`
	cli.Remote     `embed:""`
}

func (c parkedResolve) Run(ctx context.Context) error {
	if c.Number == 0 { // items count from 1
		return c.Choice.decide(ctx, c.Remote, c.Request, c.As, "resolved as "+c.As)
	}
	if err := c.Choice.withoutFilter(); err != nil {
		return err
	}
	return act(ctx, c.Remote, "/admin/parked/resolve", c.Resolve, "Resolved as "+c.As+".")
}
