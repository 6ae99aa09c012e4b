// Package check runs the checks of an exercise on a participant's answer.
//
// Most checks are searches: the explorer plays every schedule within some bounds.
// The others are live: the answer runs in the real service, which is really killed.
// The answer never runs in the process that reports on it, so it is free to print, panic or exit.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/report"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Exercise is an answer, and what it must survive.
type Exercise struct {
	Title  string
	Source Source // of the answer

	Searches []Search // the cheapest first, since the first failure ends the run
	Live     []Live   // after the searches

	// Fallback runs last, and only for an answer that the explorer cannot search.
	// Without a fallback such an answer fails.
	Fallback []Live

	Plugs map[string]process.Plug // for the live checks
	Stack stack.Config
}

// Search is a check that the explorer makes. Its rule finds a line for each thing that is wrong.
type Search struct {
	Name    string
	Subject func() explore.Subject // called in a child process
}

// Main is the whole program of an exercise. It exits unless the answer passes.
func (e Exercise) Main() {
	log.SetFlags(0) // without the time, a line that an answer logs in every schedule can be shown once
	process.Main(e.Plugs)
	e.searchIfChild()
	if len(os.Args) > 1 && !asJSON {
		fmt.Fprintf(os.Stderr, "An exercise takes no argument but %s.\n", report.Flag)
		os.Exit(2)
	}

	r := run{Exercise: e, progress: stdout}
	if asJSON {
		r.progress = io.Discard
	}
	if err := r.checkAndReport(); err != nil {
		fmt.Fprintln(os.Stderr, "The checks could not be finished:", err)
		os.Exit(1)
	}
	if !r.Passed && !asJSON {
		os.Exit(1)
	}
}

// run is one run of an exercise's checks.
type run struct {
	Exercise
	report.Report
	progress io.Writer
	server   *embeddedpg.Server
	fellBack bool // the searches were given up for the fallback
}

// finding is what one check has found out.
type finding struct {
	problem      string // empty if the check has passed
	unsearchable bool   // the problem is that the explorer cannot tell
	story        []explore.Step
	prints       []string
	schedules    int
}

func (r *run) checkAndReport() error {
	fmt.Fprintf(r.progress, "%s\n\n", r.Title)
	if err := r.all(); err != nil {
		return err
	}
	return errors.Join(r.print(), r.save())
}

// all fills in the report. An error says nothing about the answer.
func (r *run) all() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	r.server, err = embeddedpg.Start(ctx, embeddedpg.Options{URL: os.Getenv("DEMO_POSTGRES_URL")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()

	live := r.Live
	for i, s := range r.Searches {
		found, err := r.search(ctx, i)
		if err != nil {
			return err
		}
		if found.unsearchable && r.Fallback != nil {
			if i > 0 {
				fmt.Fprintln(r.progress)
			}
			fmt.Fprintf(r.progress, "%s\n\n", wrap(found.problem+" Real processes check it instead."))
			live = slices.Concat(r.Live, r.Fallback)
			r.fellBack = true
			break
		}
		if !r.record(s.Name, found) {
			return nil
		}
	}

	if err := r.checkLive(ctx, live); err != nil {
		return err
	}
	r.Passed = r.Problem == ""
	return nil
}

// record adds a finding to the report, and says whether the check has passed.
func (r *run) record(name string, found finding) bool {
	r.Schedules += found.schedules
	if found.problem != "" {
		fmt.Fprintln(r.progress, "  ✗", name)
		r.Check = name
		r.Problem = withNames(found.problem)
		r.Story = retell(found.story)
		r.Prints = firstPrints(found.prints)
		r.Mistake = kindOfMistake(found)
		return false
	}

	fmt.Fprintln(r.progress, "  ✓", name)
	r.Prints = firstPrints(distinct(append(r.Prints, found.prints...)))
	return true
}
