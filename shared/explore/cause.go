package explore

import "example.com/bonuslab/shared/explore/internal/wire"

// Cause is a result's diagnosis for a program to read. A result in which only the rule has failed has none.
type Cause struct {
	Kind CauseKind `json:"kind"`

	// File and Line are where it has happened, if that is known.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`

	// Detail is the subject's own words: its error, the value of its panic,
	// the ledger's reason for parking, or the statements that create a table.
	Detail string `json:"detail,omitempty"`
}

// CauseKind is why a schedule or a search could not be finished.
type CauseKind string

// These fail a schedule.
const (
	KeepsFailing CauseKind = "keeps-failing"  // it returns an error, although nothing else goes wrong
	Panics       CauseKind = "panics"         // or it ends its goroutine
	Hangs        CauseKind = "hangs"          // it takes no next step
	WaitsForLock CauseKind = "waits-for-lock" // which nobody will give back
	Loops        CauseKind = "loops"          // its steps or its messages never end
	LeavesOpen   CauseKind = "leaves-open"    // a transaction, or the rows of a query
	AnswersEarly CauseKind = "answers-early"  // a program answers, and only then goes to work
	Parks        CauseKind = "parks"          // the ledger has parked a message
	ConfusesRule CauseKind = "confuses-rule"  // the rule ends in an error
)

// These stop a search.
const (
	OutOfBudget   CauseKind = "out-of-budget"  // of time or of schedules
	NotRepeatable CauseKind = "not-repeatable" // the same choices have led to other steps
	CreatesTable  CauseKind = "creates-table"  // which would outlast each schedule
	OutOfSight    CauseKind = "out-of-sight"   // it works where the explorer cannot follow, or not at all
	HalfDone      CauseKind = "half-done"      // with no fault, it commits something and then fails
)

// diagnosis is a cause, and the same in words.
type diagnosis struct {
	Cause
	says string
}

func diagnosed(kind CauseKind, says string) *diagnosis {
	return &diagnosis{Cause: Cause{Kind: kind}, says: says}
}

func (d *diagnosis) at(where wire.Caller) *diagnosis {
	d.File = where.File
	d.Line = where.Line
	return d
}

func (d *diagnosis) withDetail(detail string) *diagnosis {
	d.Detail = detail
	return d
}

// with adds a diagnosis, which may be nil.
func (r Result) with(d *diagnosis) Result {
	if d != nil {
		r.Diagnosis = d.says
		r.Cause = &d.Cause
	}
	return r
}
