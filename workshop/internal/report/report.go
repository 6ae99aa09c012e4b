// Package report is what an exercise finds out about an answer. The exercise
// prints it for a person or, for the lab, as JSON.
package report

import "example.com/bonuslab/shared/explore"

// Flag makes an exercise print its Report as JSON, and nothing else.
const Flag = "--json"

// FileVariable may name a file in which an exercise saves its Report, whatever it prints.
const FileVariable = "BONUSLAB_REPORT"

// Report is the outcome of an exercise's checks, up to the first that failed.
type Report struct {
	Passed    bool `json:"passed"`
	Schedules int  `json:"schedules"` // that the explorer played, in all checks

	Check   string         `json:"check,omitempty"`   // the one that failed
	Mistake string         `json:"mistake,omitempty"` // the kind of problem, in words that quote nothing of the answer
	Problem string         `json:"problem,omitempty"` // such as "ann: expected balance 50, actual 100"
	Story   []explore.Step `json:"story,omitempty"`   // the shortest that shows the problem
	Prints  []string       `json:"prints,omitempty"`  // what the answer printed in that story
}
