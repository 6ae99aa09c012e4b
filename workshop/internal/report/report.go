// Package report is what an exercise finds out about an answer. The exercise
// prints it for a person or, for the lab, as JSON.
package report

import "example.com/bonuslab/shared/explore"

// Flag makes an exercise print its Report as JSON, and nothing else.
const Flag = "--json"

// Report is the outcome of an exercise's checks, up to the first that failed.
type Report struct {
	Passed    bool `json:"passed"`
	Schedules int  `json:"schedules"` // that the explorer played, in all checks

	Check   string         `json:"check,omitempty"`   // the one that failed
	Problem string         `json:"problem,omitempty"` // such as "ann: expected balance 50, actual 100"
	Story   []explore.Step `json:"story,omitempty"`   // the shortest that shows the problem
	Prints  []string       `json:"prints,omitempty"`  // what the answer printed in that story
}
