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
	operation.Request   `embed:""`
	cli.Remote          `embed:""`
}

func (c choice) withoutFilter() error {
	if c.ParkedFilter != (ledger.ParkedFilter{}) || c.All || c.DryRun {
		return problem.Invalid("give either numbers, or a filter such as --consumer or --all; --dry-run needs a filter")
	}
	return nil
}

func (c choice) decide(ctx context.Context, as, done string) error {
	request := ledger.DecideParked{As: as, ParkedFilter: c.ParkedFilter, All: c.All, DryRun: c.DryRun, Request: c.Request}
	result, err := cli.RunJob[ledger.DecidedParked](ctx, c.Remote, "/admin/parked/decide", request, "items")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, result, func() {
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
	Numbers []int64 `arg:"" optional:"" name:"number" help:"The items' numbers. Without any, the filter chooses."`
	Choice  choice  `embed:""`
}

func (c parkedDiscard) Run(ctx context.Context) error {
	if len(c.Numbers) == 0 {
		return c.Choice.decide(ctx, "discarded", "discarded")
	}
	if err := c.Choice.withoutFilter(); err != nil {
		return err
	}
	return act(ctx, c.Choice.Remote, "/admin/parked/discard", ledger.Discard{Numbers: c.Numbers, Request: c.Choice.Request},
		"Discarded. The bytes and the evidence stay.")
}

type parkedResolve struct {
	Number *int64 `arg:"" optional:"" help:"The item's number. Without it, the filter chooses among the external calls."`
	As     string `required:"" enum:"sent,not-sent" placeholder:"sent|not-sent" help:"What the receiver's own records say. not-sent lets the call be tried again."`
	Choice choice `embed:""`
}

func (c parkedResolve) Run(ctx context.Context) error {
	if c.Number == nil {
		return c.Choice.decide(ctx, c.As, "resolved as "+c.As)
	}
	if err := c.Choice.withoutFilter(); err != nil {
		return err
	}
	return act(ctx, c.Choice.Remote, "/admin/parked/resolve", ledger.Resolve{Number: *c.Number, As: c.As, Request: c.Choice.Request},
		"Resolved as "+c.As+".")
}
