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
	chosen, err := c.scenarios()
	if err != nil {
		return err
	}

	var results []scenario.Result
	err = c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) (err error) {
		comparison := scenario.Comparison{Server: server, NATS: c.Bus == "nats", Progress: showProgress}
		cli.Status("Starting the services…")
		if comparison.NATS {
			cli.Status(startingNATS)
		}
		results, err = comparison.Run(ctx, chosen)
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

// scenarios are those that the flags name, each once, or else the rows of the table.
func (c compare) scenarios() ([]scenario.Scenario, error) {
	if len(c.Scenario) == 0 {
		return scenario.Table(), nil
	}
	var chosen []scenario.Scenario
	for _, name := range c.Scenario {
		s, err := scenario.Find(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chosen, func(other scenario.Scenario) bool { return other.Name == s.Name }) {
			chosen = append(chosen, s)
		}
	}
	return chosen, nil
}

func showProgress(done, total int, last scenario.Result) {
	const width = 16
	filled := done * width / total
	bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
	cli.Status(fmt.Sprintf("%s %d/%d  %s, %s: %d", bar, done, total, last.Scenario, last.Label, last.Total))
}

func resultsOf(name string, all []scenario.Result) []scenario.Result {
	return slices.DeleteFunc(slices.Clone(all), func(r scenario.Result) bool { return r.Scenario != name })
}
