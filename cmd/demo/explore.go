package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	pretty "github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/internal/storytable"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/lanes"
)

type exploreCommand struct {
	Variant    []variant.Variant `placeholder:"V" help:"Search only this one of: ${variants}. May be repeated."`
	Schedule   *string           `placeholder:"TOKEN" help:"Play one schedule again, on one --variant."`
	SQL        bool              `help:"Tell each story statement by statement, as a test of your own would."`
	database   `embed:""`
	cli.Output `embed:""`
}

func (c exploreCommand) Validate() error {
	if c.Schedule == nil {
		return nil
	}
	if len(c.variants()) != 1 {
		return errors.New("--schedule needs one --variant")
	}
	return explore.CheckToken(*c.Schedule)
}

func (c exploreCommand) variants() (chosen []variant.Variant) {
	for _, v := range c.Variant {
		if !slices.Contains(chosen, v) {
			chosen = append(chosen, v)
		}
	}
	if chosen == nil {
		return variant.All()
	}
	return chosen
}

func (c exploreCommand) Run(ctx context.Context) error {
	var results []explore.Result
	err := c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) (err error) {
		results, err = c.exploreAll(ctx, server.AdminURL())
		return err
	})
	if err != nil {
		return err
	}

	for i, r := range results {
		if r.Verdict != explore.Failed {
			results[i].Story = []explore.Step{}
		}
	}
	err = cli.Print(c.Output, results, func() { printVerdicts(results) })
	return errors.Join(err, c.surprises(results))
}

// exploreAll searches the variants at the same time, and tells each in its turn.
func (c exploreCommand) exploreAll(ctx context.Context, url string) ([]explore.Result, error) {
	results := make([]explore.Result, len(c.variants()))
	searches, ctx := errgroup.WithContext(ctx)
	var terminal sync.Mutex

	before := make(chan struct{})
	close(before)
	for i, v := range c.variants() {
		turn := before // closed when the variant before this one has been told
		told := make(chan struct{})
		before = told
		searches.Go(func() (err error) {
			defer close(told)
			results[i], err = c.explore(ctx, url, v, func(schedules int) {
				terminal.Lock()
				defer terminal.Unlock()
				cli.Status(fmt.Sprintf("Searching %s: %d schedules so far", v, schedules))
			})
			if err != nil {
				return fmt.Errorf("%s: %w", v, err)
			}

			if c.JSON {
				return nil
			}
			story, err := c.tell(ctx, url, v, results[i])
			if err != nil {
				return fmt.Errorf("%s: %w", v, err)
			}

			<-turn
			terminal.Lock()
			defer terminal.Unlock()
			cli.Status("")
			printExplored(results[i], story, c.Schedule == nil)
			return nil
		})
	}
	return results, searches.Wait()
}

func (c exploreCommand) explore(
	ctx context.Context, url string, v variant.Variant, progress func(int),
) (explore.Result, error) {
	subject := lanes.Subject(v)
	if c.Schedule != nil {
		return explore.Replay(ctx, url, subject, *c.Schedule)
	}
	subject.Progress = progress
	return explore.Search(ctx, url, subject)
}

// surprises names each variant that did not do as documented. One schedule need not break an unsafe variant.
func (c exploreCommand) surprises(results []explore.Result) error {
	var all []error
	for _, r := range results {
		safe := r.Subject == string(variant.Event)
		switch {
		case safe && !r.Holds:
			all = append(all, fmt.Errorf(
				"event should hold, but its verdict is %s; look at bonus/on_user_registered.go", r.Verdict))
		case !safe && r.Verdict != explore.Failed && c.Schedule == nil:
			all = append(all, fmt.Errorf("%s exists to fail, but its verdict is %s", r.Subject, r.Verdict))
		}
	}
	return errors.Join(all...)
}

// tell returns what follows a result's headline.
func (c exploreCommand) tell(ctx context.Context, url string, v variant.Variant, r explore.Result) (string, error) {
	if c.SQL {
		_, story, _ := strings.Cut(r.String(), "\n")
		return story, nil
	}
	report, err := lanes.Judge(ctx, url, v, r)
	return "\n" + report.String() + "\n", err
}

func printExplored(r explore.Result, story string, withCommand bool) {
	colour := pretty.FgRed
	if r.Holds {
		colour = pretty.FgGreen
	}
	headline, _, _ := strings.Cut(r.String(), "\n")
	fmt.Println(storytable.Paint(headline, pretty.Bold, colour))
	fmt.Print(story)
	if r.Token != "" && withCommand {
		fmt.Printf("Again: go run ./cmd/demo explore --variant %s --schedule %s\n", r.Subject, r.Token)
	}
	fmt.Println()
}

func printVerdicts(results []explore.Result) {
	if len(results) > 1 {
		cli.Table("variant|verdict|schedules", results, func(r explore.Result) []string {
			return []string{r.Subject, string(r.Verdict), fmt.Sprint(r.Schedules)}
		})
		fmt.Println("\nFor the SQL of each step, add --sql. To search a handler of your own,\nsee docs/explore.md.")
	}
}
