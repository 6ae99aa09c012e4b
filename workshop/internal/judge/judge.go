package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/story"
)

// Case is a search whose result is to be judged.
type Case struct {
	story.Setting

	// Locate, unless nil, finds the line of the handler that an error's text comes from.
	// With no clue it returns that of its function.
	Locate func(message string) (file string, line int)
}

// Of judges the result of a search whose rule is a [Rule], or else is ann's balance as a number.
func (c Case) Of(result explore.Result) Report {
	c.Remembers = c.Remembers || result.Remembers
	var report Report
	switch {
	case result.Holds:
		report.Passed = true
	case result.Verdict == explore.Stopped:
		report = Report{Mistake: Unsearchable, Problem: whyStopped(result)}
	case result.Cause != nil:
		report = c.brokenDown(result.Story, *result.Cause, result.Diagnosis)
	default:
		report = c.Found(result.Story, findingOf(result))
	}
	report.Schedules = result.Schedules
	return report
}

func findingOf(result explore.Result) (found Finding) {
	if json.Unmarshal([]byte(result.Found), &found) == nil {
		return found
	}
	want, _ := strconv.ParseInt(result.Expected, 10, 64)
	has, _ := strconv.ParseInt(result.Found, 10, 64)
	return Finding{Wrong: []story.Wrong{{User: "ann", Want: want, Has: has}}}
}

// Found judges a story that has come to its end, and has left something wrong.
func (c Case) Found(steps []explore.Step, found Finding) Report {
	var lines []string
	for _, w := range found.Wrong {
		lines = append(lines, fmt.Sprintf("%s: expected balance %d, actual %d", w.User, w.Want, w.Has))
	}
	problem := strings.TrimSpace(strings.Join(append(lines, found.Note), "\n"))

	if found.Parked != "" {
		report := c.brokenDown(steps, explore.Cause{Kind: explore.Parks, Detail: found.Parked}, "")
		report.Problem = strings.TrimSpace(problem + "\n" + report.Problem)
		return report
	}

	if found.Refused != "" {
		sending, _ := story.Sends(steps)
		b := story.Breakdown{Step: sending.Number, Why: "Bonus cannot handle it: " + found.Refused}
		const noEvent = "Your code sends a message that is no event."
		return Report{Mistake: Other, Problem: noEvent, Story: c.TellBreakdown(steps, b)}
	}

	first := found.Wrong[0]
	report := Report{Mistake: TooLow, Problem: problem, Story: c.TellWrong(steps, first)}
	if first.Has > first.Want {
		report.Mistake = TooHigh
	}
	return report
}

func whyStopped(result explore.Result) string {
	switch result.Cause.Kind {
	case explore.OutOfBudget:
		return "The explorer ran out of time. If your code sleeps, take that out: the explorer makes the races for you."
	case explore.NotRepeatable:
		return ActsDifferently
	case explore.CreatesTable:
		return "The explorer cannot search your code, which creates tables as it goes. " +
			"The tables that the task names are enough."
	}
	return result.Diagnosis
}

// ActsDifferently is the problem with a handler that is not repeatable.
const ActsDifferently = "The explorer cannot search your code, " +
	"which acts differently each time that it gets the same messages. " +
	"It seems to depend on chance, or on something outside the database."

// at is " at 1/exercise.go:12", or empty.
func at(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", file, line)
}

// brokenDown judges a story that could not be finished. diagnosis is what the explorer says of it.
func (c Case) brokenDown(steps []explore.Step, cause explore.Cause, diagnosis string) Report {
	b := story.Breakdown{File: cause.File, Line: cause.Line}
	if b.Line <= 1 && c.Locate != nil { // an empty loop has no line of its own
		b.File, b.Line = c.Locate(cause.Detail)
	}

	var report Report
	switch cause.Kind {
	case explore.KeepsFailing:
		report.Problem = "The work fails each time, so a bus or a client would try it for ever."
		report.Mistake, b = c.failure(steps, b, cause.Detail)
	case explore.Parks:
		report.Problem = "The service has parked a healthy message, that is, set it aside for a person."
		report.Mistake, b = c.failure(steps, b, cause.Detail)
		if report.Mistake == ReturnsError {
			report.Mistake = Parked
			b.Why = "The ledger's reason: " + cause.Detail + "\nLook" + cmp.Or(at(b.File, b.Line), " at your code") + "."
		}
	case explore.Panics:
		report = Report{Mistake: PanicsOrExits, Problem: "The handler does not return."}
		b.Does = "panics"
		b.Why = fmt.Sprintf("Your code panics%s: %s", at(b.File, b.Line), cmp.Or(cause.Detail, "its goroutine ends"))
	case explore.Hangs, explore.Loops:
		report = Report{Mistake: Hangs, Problem: "The handler does not return."}
		b.Does = "hangs"
		b.Why = fmt.Sprintf("Your code hangs%s, so the message is never acked.", at(b.File, b.Line))
	case explore.WaitsForLock:
		report = Report{Mistake: Hangs, Problem: "The handler does not return."}
		b.Step = len(steps)
		b.Why = diagnosis
	default:
		report = Report{Mistake: Other, Problem: "The handler's work cannot be finished."}
		b.Does = "returns too early"
		b.Why = diagnosis
	}
	b.Why = story.WithNames(b.Why)
	report.Story = c.TellBreakdown(steps, b)
	return report
}

// failure finds the step behind an error that comes each time.
func (c Case) failure(steps []explore.Step, b story.Breakdown, message string) (Mistake, story.Breakdown) {
	if s, found := story.Refused(steps); found {
		b.Step = s.Number
		b.Why = fmt.Sprintf("The statement%s fails: %s", at(s.File, s.Line), s.Error)
		if s.Command == "SET" {
			b.Why += "\nThe service has run statements of its own in this transaction, before it called your handler."
		}
		return BadSQL, b
	}
	if s, found := story.EndsTransaction(steps); found && c.Messages != nil {
		b.Step = s.Number
		b.Why = fmt.Sprintf("Your code ends the transaction%s. "+
			"Leave that to its caller, which commits or rolls back when you return.", at(s.File, s.Line))
		return EndsTransaction, b
	}

	s, _ := story.GivesUp(steps)
	b.Step = s.Number
	b.Does = "returns an error"
	b.Why = fmt.Sprintf("Your code returns an error%s: %s", at(b.File, b.Line), message)
	return ReturnsError, b
}
