package explore

import (
	"slices"

	"example.com/bonuslab/shared/explore/internal/wire"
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
	Cause     *Cause    `json:"cause,omitempty"`     // the same, for a program
	Conflict  *Conflict `json:"conflict,omitempty"`
	Token     string    `json:"token,omitempty"` // for Replay
	Notes     []string  `json:"notes,omitempty"`

	// Remembers says that a Program acts on what its process has seen in earlier requests.
	Remembers bool `json:"remembers,omitempty"`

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

	Input int `json:"input,omitempty"` // the message or request that is being handled, from 1
	Try   int `json:"try,omitempty"`   // the number of the step with which this try at it began

	NewID bool `json:"new_id,omitempty"` // the message that it receives has one

	Command string   `json:"command,omitempty"` // of a statement, such as INSERT
	Tables  []string `json:"tables,omitempty"`  // that it names
	Rows    int      `json:"rows,omitempty"`    // that it has returned
	Error   string   `json:"error,omitempty"`   // with which the server has refused it

	Changes     []Change `json:"changes,omitempty"`      // also those made by a trigger or a function
	CommittedAt int      `json:"committed_at,omitempty"` // the number of the step that commits them, if any does

	Fault    Fault  `json:"fault,omitempty"`     // after Crash and Error the step has not happened
	WaitsFor string `json:"waits_for,omitempty"` // the consumer that holds the lock; a later step has the result
	Resumed  bool   `json:"resumed,omitempty"`   // this is that later step

	Ledger bool `json:"ledger,omitempty"` // the step is the ledger's own

	// OutsideTransaction says that the step writes, although its process has a transaction open elsewhere.
	OutsideTransaction bool `json:"outside_transaction,omitempty"`

	inside
}

// Change is a row that a step has written. An insert has no old row, and a delete no new one.
type Change struct {
	Table string `json:"table"`
	Old   Row    `json:"old,omitempty"`
	New   Row    `json:"new,omitempty"`
}

// Row has the cells that are neither NULL nor empty, in the order of the table's columns.
type Row []Cell

// Cell is a column's value, as text.
type Cell struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Get returns the value of a column, or "".
func (r Row) Get(column string) string {
	for _, cell := range r {
		if cell.Column == column {
			return cell.Value
		}
	}
	return ""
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
