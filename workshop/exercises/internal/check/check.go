// Package check runs the checks of an exercise on a participant's answer.
//
// Each check is a search: the explorer plays every schedule within some bounds, and the package judge says what that
// shows. The answer never runs in the process that reports on it, so it is free to print, panic or exit.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

// Exercise is an answer, and what it must survive.
type Exercise struct {
	Title string

	// The answer is Go code in this program, or else a webhook that a command starts.
	Source  Source
	Webhook []string

	Refusal string // unless empty, a problem that needs no search

	// Checks have one kind of fault each, and mix them only afterwards. The first
	// that fails ends the run, so its name tells what goes wrong in its story.
	Checks []Check
}

// Check is one search.
type Check struct {
	Name string
	Make func() Search // called where the answer may run

	// InProcesses gives each consumer a real process, also for an answer that seems to need none.
	InProcesses bool
}

// Search is a subject whose rule is a [judge.Rule], with what its stories need to know.
type Search struct {
	explore.Subject
	story.Setting
}

// run is one run of an exercise's checks.
type run struct {
	Exercise
	progress io.Writer
	server   *embeddedpg.Server
	program  string // that makes each search of an answer in Go

	// What the checks so far have shown of the answer.
	inProcesses bool
	tables      string // SQL with which it creates its own
	caveats     []string
}

// Run lists each check as it ends. An error says nothing about the answer.
func (e Exercise) Run(ctx context.Context, progress io.Writer) (report judge.Report, err error) {
	fmt.Fprintf(progress, "%s\n\n", e.Title)
	if e.Refusal != "" {
		return judge.Report{Mistake: judge.Other, Problem: e.Refusal}, nil
	}

	r := &run{Exercise: e, progress: progress}
	if e.Webhook == nil {
		folder, err := os.MkdirTemp("", "bonuslab-exercise-")
		if err != nil {
			return report, err
		}
		defer os.RemoveAll(folder)
		r.program, err = e.Source.withMovableClock(ctx, folder)
		if err != nil {
			return report, err
		}
	}

	r.server, err = embeddedpg.Start(ctx, embeddedpg.Options{URL: os.Getenv("DEMO_POSTGRES_URL")})
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()

	report, err = r.checkAll(ctx)
	report.Prints = firstPrints(report.Prints)
	report.Caveats = r.caveats
	return report, err
}

func (r *run) checkAll(ctx context.Context) (judge.Report, error) {
	passed := judge.Report{Passed: true}
	for i, c := range r.Checks {
		report, err := r.check(ctx, i)
		if errors.Is(err, errLeftOut) {
			r.caveats = append(r.caveats, "So one check is left out: "+c.Name+".")
			continue
		}
		if err != nil {
			return report, err
		}

		passed.Schedules += report.Schedules
		if !report.Passed {
			fmt.Fprintln(r.progress, "  ✗", c.Name)
			report.Check = c.Name
			report.Schedules = passed.Schedules
			return report, nil
		}
		fmt.Fprintln(r.progress, "  ✓", c.Name)
		passed.Prints = firstPrints(distinct(append(passed.Prints, report.Prints...)))
	}
	return passed, nil
}

const mostPrints = 20

func firstPrints(prints []string) []string {
	if len(prints) > mostPrints {
		return append(prints[:mostPrints:mostPrints], "… and more")
	}
	return prints
}

func distinct(lines []string) (first []string) {
	seen := map[string]bool{}
	for _, line := range lines {
		if !seen[line] {
			first = append(first, line)
		}
		seen[line] = true
	}
	return first
}
