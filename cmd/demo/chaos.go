package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/chaos"
)

type chaosCommand struct {
	Seed       *uint64         `placeholder:"N" help:"Repeats the schedule of faults, but not the timing (default: a new one)."`
	Users      int             `default:"5000" help:"How many users register, at most 1,000,000."`
	Faults     int             `placeholder:"N" help:"How many faults to schedule, at most 100,000 (default: one for every 160 users). Each kind comes at least once; failovers, restores, faults of NATS, deploys, prunes and slow handlers only on event, without --cutover."`
	Variant    variant.Variant `default:"event" help:"command, command-dedup, event-naive or event."`
	Cutover    bool            `help:"Start on commands, and move to events during the storm. Each step is killed, and run again."`
	From       variant.Variant `placeholder:"VARIANT" help:"With --cutover, the variant to start on: command (the default) or command-dedup."`
	busChoice  `embed:""`
	cli.Output `embed:""`
}

func (c chaosCommand) Validate() error {
	switch {
	case c.Users < 1 || c.Users > 1_000_000:
		return errors.New("--users must be from 1 to 1000000")
	case c.Faults < 0 || c.Faults > 100_000:
		return errors.New("--faults must be from 1 to 100000")
	case c.From != "" && (!c.Cutover || !c.From.SendsCommand()):
		return errors.New("--from needs --cutover, and is command or command-dedup")
	case c.Cutover && c.Variant != variant.Event:
		return errors.New("--cutover ends on the variant event; name the variant to start on with --from")
	}
	return nil
}

func (c chaosCommand) Run(ctx context.Context) error {
	config := c.config()
	var report chaos.Report
	err := database{}.with(ctx, embeddedpg.Options{Durable: true}, func(server *embeddedpg.Server) (err error) {
		if config.NATS {
			cli.Status(startingNATS)
		}
		report, err = chaos.Run(ctx, server, config)
		return err
	})
	if err != nil {
		return fmt.Errorf("seed %d: %w", config.Seed, err)
	}

	if err := cli.Print(c.Output, report, func() { printChaos(report) }); err != nil {
		return err
	}
	if violations := report.Lost + report.Doubled + report.Other; violations > 0 {
		return errors.New(text.Count(violations, "violation"))
	}
	return nil
}

func (c chaosCommand) config() chaos.Config {
	config := chaos.Config{
		Seed:    rand.Uint64N(1_000_000),
		Users:   c.Users,
		Faults:  c.Faults,
		Variant: c.Variant,
		NATS:    c.Bus == "nats",
		Progress: func(users, faults int) {
			cli.Status(fmt.Sprintf("%d of %d users, %d faults scheduled so far", users, c.Users, faults))
		},
	}
	if c.Seed != nil {
		config.Seed = *c.Seed
	}
	if c.Cutover {
		config.From = cmp.Or(c.From, variant.Command)
	}
	return config
}

func printChaos(r chaos.Report) {
	fired := 0
	cli.Table("fault|fired", slices.Sorted(maps.Keys(r.Faults)), func(kind string) []string {
		fired += r.Faults[kind]
		return []string{kind, fmt.Sprint(r.Faults[kind])}
	})
	if r.Cutover != nil {
		printCutover(*r.Cutover)
	}
	if r.Variant == variant.Event && r.Cutover == nil {
		printUnrecoverable(r)
	}

	const shown = 5
	for _, v := range r.Violations[:min(shown, len(r.Violations))] {
		fmt.Printf("\n%s: user %s\n  %s\n", v.Kind, v.User, text.Printable(v.What))
		for _, line := range v.History {
			fmt.Println("   ", text.Printable(line))
		}
	}
	if len(r.Violations) > shown {
		fmt.Printf("\n%d more violations; --json names them.\n", r.Lost+r.Doubled+r.Other-shown)
	}

	fmt.Printf("\nVariant %s, seed %d: %d users, %d spends, %d retries, %d faults.\n",
		r.Variant, r.Seed, r.Users, r.Spends, r.Retries, fired)
	fmt.Printf("%d lost, %d doubled, %d other violations.\n", r.Lost, r.Doubled, r.Other)
}

func printCutover(c chaos.Cutover) {
	fmt.Println()
	cli.Table("step|killed|done", c.Steps, func(s chaos.Step) []string {
		return []string{s.Name, fmt.Sprint(s.Killed), fmt.Sprint(s.Done)}
	})
	fmt.Printf("\nThe variant %s had paid %s twice; that is left to bonus audit.\n",
		c.From, text.Count(c.PaidTwice, "user"))
	fmt.Printf("Step 4 paid %s whom no command had paid.\n", text.Count(c.MadeGood, "user"))
	fmt.Println("Below, a welcome bonus counts as doubled only if the move paid it again.")
}

func printUnrecoverable(r chaos.Report) {
	rows := [][]string{
		{"users who never reached the bus", fmt.Sprint(r.Unrecoverable.Users)},
		{"spends that never reached the bus", fmt.Sprint(r.Unrecoverable.Spends)},
		{"messages that their senders had pruned", fmt.Sprint(r.Unrecoverable.Messages)},
	}
	fmt.Println()
	cli.Table("unrecoverable, and no violation|count", rows, func(row []string) []string { return row })
	fmt.Printf("\nThe oldest backup that was used was %d s old. Registration lost %s whom the bus had.\n",
		r.OldestBackup, text.Count(r.UsersToList, "user"))
}
