package explore

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/text"
)

// Verdict is how a search ended.
type Verdict string

// The verdicts.
const (
	Failed  Verdict = "failed"  // a schedule broke the rule, or could not be finished
	Held    Verdict = "held"    // the rule held in every schedule within the bounds
	Stopped Verdict = "stopped" // nothing is known: the budget ran out, or the subject cannot be searched
)

// Result is what a search found. String tells it for a person.
type Result struct {
	Subject   string  `json:"subject"`
	Verdict   Verdict `json:"verdict"`
	Holds     bool    `json:"holds"`
	Schedules int     `json:"schedules"`
	Story     []Step  `json:"story"` // of the schedule that failed, or that was replayed

	Rule      string    `json:"rule"`
	Expected  string    `json:"expected,omitempty"`
	Found     string    `json:"found,omitempty"`
	Diagnosis string    `json:"diagnosis,omitempty"` // why the schedule or the search could not be finished
	Conflict  *Conflict `json:"conflict,omitempty"`
	Token     string    `json:"token,omitempty"` // for Replay
	Notes     []string  `json:"notes,omitempty"`

	Bounds         string  `json:"bounds"`
	ParallelRounds int     `json:"parallel_rounds"` // played after the schedules, with nobody taking turns
	Seconds        float64 `json:"seconds"`         // without making the first database
}

// Step is one thing that a consumer did.
type Step struct {
	Number   int    `json:"number"`
	Consumer string `json:"consumer"` // A, B or C
	Kind     string `json:"kind"`     // receive, start, begin, sql, commit, rollback, publish, call, ack, error or done
	Text     string `json:"text"`     // a statement has its arguments filled in
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Result   string `json:"result,omitempty"`

	Fault    Fault  `json:"fault,omitempty"`     // after Crash and Error the step has not happened
	WaitsFor string `json:"waits_for,omitempty"` // the consumer that holds the lock; a later step has the result
	Resumed  bool   `json:"resumed,omitempty"`   // this is that later step

	Ledger bool `json:"ledger,omitempty"` // the step is the ledger's own

	// OutsideTransaction says that the step writes, although its process has a transaction open elsewhere.
	OutsideTransaction bool `json:"outside_transaction,omitempty"`

	inside
}

// inside is what only the explorer needs of a step.
type inside struct {
	statement   wire.Statement
	reply       wire.Reply
	tx          *transaction
	input       int    // the number of the message or request that was being handled
	outsideSees string // beyond its text: the id of a published message, or an answer
	try         int    // where in the story that try began

	lasting bool // once it has happened, no crash undoes it
	implied bool // it is the commit of a statement that has no transaction around it
}

func (s Step) site() site {
	if s.File == "" && s.Kind == "sql" {
		return site{kind: s.Kind, shape: s.statement.Shape}
	}
	return site{kind: s.Kind, file: s.File, line: s.Line}
}

func (s Step) changedTables() []string {
	var tables []string
	for _, change := range s.reply.Changes {
		tables = append(tables, change.Table)
	}
	return slices.Compact(tables)
}

// finished is the story as a result holds it.
func finished(story []Step) []Step {
	steps := make([]Step, len(story))
	for i, step := range story {
		steps[i] = step.finished(i + 1)
	}
	return steps
}

// finished is the step as a result holds it.
func (s Step) finished(number int) Step {
	s.Number = number
	if s.Kind == "sql" {
		s.Text = showStatement(s.Text, s.statement.Args)
	}
	s.inside = inside{}
	return s
}

var (
	lineComment = regexp.MustCompile(`(?m)(^|\s)--\s.*$`)
	placeholder = regexp.MustCompile(`\$\d+`)
)

// showStatement writes it on one line, with its arguments filled in.
func showStatement(query string, args []wire.Value) string {
	query = oneLine(lineComment.ReplaceAllString(query, ""))
	return placeholder.ReplaceAllStringFunc(query, func(p string) string {
		n, _ := strconv.Atoi(p[1:])
		if n < 1 || n > len(args) {
			return p
		}
		return showValue(args[n-1])
	})
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// showValue writes an argument or a column much as SQL would.
func showValue(v wire.Value) string {
	switch {
	case v.IsTime:
		return "'" + v.Text[:min(len(v.Text), len(time.DateTime))] + "'"
	case v.Quoted:
		return "'" + text.Short(v.Text, 80) + "'"
	}
	return v.Text
}
