// Package judge turns what the explorer has found into a report on a handler. The exercises, Your lane,
// the game, the room, the recorded lab and "demo explore" all show its reports.
package judge

import (
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/internal/storytable"
	"example.com/bonuslab/workshop/internal/story"
)

// Flag makes an exercise print its Report as JSON, and nothing else.
const Flag = "--json"

// FileVariable may name a file in which an exercise saves its Report, whatever it prints.
const FileVariable = "BONUSLAB_REPORT"

// FirstCheckVariable, if set, makes an exercise run only its first check, in which nothing goes wrong.
const FirstCheckVariable = "BONUSLAB_FIRST_CHECK"

// Report is the outcome of one search or, for an exercise, of its checks up to the first that failed.
type Report struct {
	Passed    bool `json:"passed"`
	Schedules int  `json:"schedules"` // that the explorer has played

	Check   string  `json:"check,omitempty"`   // the one that failed
	Mistake Mistake `json:"mistake,omitempty"` // the kind of problem
	Problem string  `json:"problem,omitempty"` // such as "ann: expected balance 50, actual 100"

	// Story is the shortest that shows the problem. For a handler that holds, it may show why.
	story.Story

	Prints  []string `json:"prints,omitempty"`  // what the handler has printed in that story
	Caveats []string `json:"caveats,omitempty"` // how the search has differed from the usual one
}

// Mistake sorts problems for a teacher. A problem may quote the handler's code or errors; its kind never does.
type Mistake string

// The kinds of mistake.
const (
	TooHigh         Mistake = "a balance is too high"
	TooLow          Mistake = "a balance is too low"
	PanicsOrExits   Mistake = "the code panics or exits"
	Hangs           Mistake = "the code hangs"
	BadSQL          Mistake = "an SQL statement fails"
	EndsTransaction Mistake = "the code commits or rolls back"
	ReturnsError    Mistake = "the code returns an error"
	Parked          Mistake = "a healthy message is parked"
	Unsearchable    Mistake = "the code cannot be searched"
	DoesNotCompile  Mistake = "the code does not compile"
	Unfinished      Mistake = "the checks could not be finished"
	Other           Mistake = "another mistake"
)

// IsBreakdown says that the handler has not even finished its work.
func (m Mistake) IsBreakdown() bool {
	return slices.Contains([]Mistake{PanicsOrExits, Hangs, BadSQL, EndsTransaction, ReturnsError}, m)
}

// String is the story, the prints, the problem and its reason, for a terminal.
func (r Report) String() string {
	prints := ""
	if len(r.Prints) > 0 {
		heading := "Your code printed:"
		if r.Passed {
			heading = "Your code ran many times. It printed these lines, which are shown once each:"
		}
		prints = fmt.Sprintf("%s\n  %s", heading, strings.Join(r.Prints, "\n  "))
	}

	var paragraphs []string
	for _, p := range []string{r.Table(), prints, wrap(r.Problem, r.Why), wrap(r.Caveats...)} {
		if p != "" {
			paragraphs = append(paragraphs, p)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func wrap(texts ...string) string {
	var lines []string
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		lines = append(lines, storytable.Wrap(strings.TrimSuffix(line, "\n"), storytable.PageWidth)...)
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
