package check

import (
	"context"
	"errors"
	"slices"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/judge"
)

const (
	inProcessesCaveat = "Your code keeps something outside the database, such as a variable or a mutex. " +
		"So each consumer has run it in a real process of its own, which a crash really kills."
	tablesCaveat = "Your code creates a table. The checks have made that table beforehand, " +
		"so they have not tried two consumers that create it at once."
)

// errLeftOut is for a check that cannot be made in real processes, and an answer that needs them.
var errLeftOut = errors.New("left out")

// check makes one of the checks. It starts over if the answer turns out to need its tables made, or real processes.
func (r *run) check(ctx context.Context, index int) (judge.Report, error) {
	j := job{Check: index, Tables: r.tables, InProcesses: r.inProcesses || r.Checks[index].InProcesses}
	found, err := r.searchAndReplay(ctx, j)
	cause := found.Result.Cause
	switch {
	case err != nil:
		return judge.Report{}, err
	case cause != nil && cause.Kind == explore.CreatesTable && r.tables == "" && cause.Detail != "":
		r.tables = cause.Detail
		r.caveats = append(r.caveats, tablesCaveat)
		return r.check(ctx, index)
	case !found.sharesMemory() || r.Webhook != nil:
		return r.judge(found), nil
	case r.inProcesses && !found.HasHandler:
		return judge.Report{}, errLeftOut
	case j.InProcesses || !found.HasHandler:
		return judge.Report{Mistake: judge.Unsearchable, Problem: judge.ActsDifferently}, nil
	}
	r.inProcesses = true
	r.caveats = append(r.caveats, inProcessesCaveat)
	return r.check(ctx, index)
}

// searchAndReplay plays a failing schedule once more, alone, which gives the prints of that one story.
func (r *run) searchAndReplay(ctx context.Context, j job) (outcome, error) {
	first, err := r.do(ctx, j)
	if err != nil || first.Result.Verdict != explore.Failed || first.sharesMemory() {
		return first, err
	}
	if first.Result.Schedules == 1 && len(first.prints) == 0 {
		return first, nil
	}

	j.Token = first.Result.Token
	again, err := r.do(ctx, j)
	switch {
	case again.Result.Verdict == explore.Failed:
		first.Result.Story = again.Result.Story
		first.Result.Found = again.Result.Found
		first.Result.Cause = again.Result.Cause
		first.prints = again.prints
	case hasTwoConsumers(first.Result.Story): // PostgreSQL decides some races, and may now have decided otherwise
		first.prints = nil
	default: // it has needed what earlier schedules had left in memory
		first.Result.Cause = &explore.Cause{Kind: explore.NotRepeatable}
	}
	return first, err
}

// sharesMemory says that the consumers, or the schedules, have met outside the database.
func (o outcome) sharesMemory() bool {
	cause := o.Result.Cause
	if cause == nil {
		return false
	}
	return cause.Kind == explore.NotRepeatable || cause.Kind == explore.Hangs && hasTwoConsumers(o.Result.Story)
}

func hasTwoConsumers(story []explore.Step) bool {
	return slices.ContainsFunc(story, func(s explore.Step) bool { return s.Consumer != story[0].Consumer })
}

func (r *run) judge(o outcome) judge.Report {
	c := judge.Case{Setting: o.Setting, Locate: r.Source.locate}
	var report judge.Report
	switch {
	case o.exited != "":
		report = r.Source.judgeExit(o.exited, o.prints)
	case o.Error != "":
		return judge.Report{Mistake: judge.Other, Problem: "The check cannot be made: " + o.Error}
	default:
		report = c.Of(o.Result)
	}

	report.Prints = o.prints
	if report.Mistake != judge.TooHigh && report.Mistake != judge.TooLow { // its story has the first of many tries
		report.Prints = distinct(o.prints)
	}
	return report
}
