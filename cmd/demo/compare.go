package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/scenario"
)

type compare struct {
	Scenario   []string `placeholder:"NAME" help:"Tell this scenario or story step by step. May be repeated."`
	busChoice  `embed:""`
	database   `embed:""`
	cli.Output `embed:""`
}

func (c compare) Run(ctx context.Context) error {
	var chosen []scenario.Scenario
	for _, name := range c.Scenario {
		s, err := scenario.Find(name)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(chosen, func(other scenario.Scenario) bool { return other.Name == s.Name }) {
			chosen = append(chosen, s)
		}
	}
	if chosen == nil {
		chosen = scenario.Table()
	}
	var results []scenario.Result
	err := c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) (err error) {
		if cli.Status("Starting the services…"); c.Bus == "nats" {
			cli.Status(startingNATS)
		}
		results, err = scenario.Comparison{Server: server, NATS: c.Bus == "nats", Progress: showProgress}.Run(ctx, chosen)
		return err
	})
	if err != nil {
		return err
	}
	return cli.Print(c.Output, results, func() {
		if len(c.Scenario) == 0 {
			printComparison(chosen, results)
			return
		}
		for _, s := range chosen {
			tell(s, resultsOf(s.Name, results))
		}
	})
}

func showProgress(done, total int, last scenario.Result) {
	const width = 16
	bar := strings.Repeat("█", done*width/total) + strings.Repeat("░", width-done*width/total)
	cli.Status(fmt.Sprintf("%s %d/%d  %s, %s: %d", bar, done, total, last.Scenario, last.Label, last.Total))
}

func resultsOf(name string, all []scenario.Result) []scenario.Result {
	return slices.DeleteFunc(slices.Clone(all), func(r scenario.Result) bool { return r.Scenario != name })
}
