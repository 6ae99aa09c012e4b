// Package story tells a schedule of the explorer in plain words. It shows the handler's guard,
// marks the step that did the harm, and says why. The exercises, the lab, the game and
// "demo explore" all show what it tells.
//
// It goes by the rows that each step has changed, and never by the explorer's own words.
package story

import (
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// The ids of the users in stories.
const (
	Ann = "00000000-0000-4000-8000-000000000001"
	Bob = "00000000-0000-4000-8000-000000000002"
	Cat = "00000000-0000-4000-8000-000000000003"
)

var names = strings.NewReplacer(Ann, "ann", Bob, "bob", Cat, "cat")

// WithNames writes each user's name in the place of the id.
func WithNames(s string) string { return names.Replace(s) }

// Setting is what a story needs to know beyond its steps.
type Setting struct {
	Before   []string  // what has happened before the first step
	Messages []Message // in the subject's order; a sender has none

	NewestWins bool // each message holds a whole balance, and a user's last one is the newest
	Remembers  bool // the handler acts on what it keeps in its process's memory
}

// Message is what a message means. Two that say the same are one fact.
type Message struct {
	User string // the name
	Says string // such as "ann registered"
}

// Wrong is a user who ends with another balance than was meant.
type Wrong struct {
	User      string // the name
	Want, Has int64
}

// Story is ready to be shown.
type Story struct {
	Before []string `json:"before,omitempty"`
	Steps  []Step   `json:"story,omitempty"`
	Why    string   `json:"why,omitempty"` // it ends as it does; this names steps by their numbers
}

// Step is a row of a story.
type Step struct {
	Number   int    `json:"number"`
	Consumer string `json:"consumer"`
	Kind     string `json:"kind"` // the explorer's, or "spend"
	Text     string `json:"text"`
	Result   string `json:"result,omitempty"`
	Mark     Mark   `json:"mark,omitempty"`

	SQL  []string `json:"sql,omitempty"`  // that the words stand for
	File string   `json:"file,omitempty"` // if the step is in the handler's own code
	Line int      `json:"line,omitempty"`
}

// Mark makes a step stand out.
type Mark string

// The marks.
const (
	Fault Mark = "fault" // something goes wrong from outside, which a handler must survive
	Guard Mark = "guard" // the handler decides whether to act
	Harm  Mark = "harm"  // from here on the outcome is wrong
)

// Tell is for a story that is not over yet, so it explains nothing.
func (s Setting) Tell(steps []explore.Step) Story {
	return s.tell(steps, func(*telling) string { return "" })
}

// TellWrong is for one that ends with a wrong balance.
func (s Setting) TellWrong(steps []explore.Step, wrong Wrong) Story {
	return s.tell(steps, func(t *telling) string { return t.whyWrong(wrong) })
}

// TellHeld is for one in which a repeat does no harm.
func (s Setting) TellHeld(steps []explore.Step) Story { return s.tell(steps, (*telling).whyHeld) }

// telling is a story in the making.
type telling struct {
	Setting
	rows rows
}

// row is a step, with the explorer's step that it tells of.
type row struct {
	Step
	raw   explore.Step
	cited bool
}

// ref names a row in an explanation, which keeps it in the story.
func (r *row) ref() string {
	r.cited = true
	return fmt.Sprint("step ", r.Number)
}

// tell explains twice: the first time shows which rows matter, and the second has their final numbers.
func (s Setting) tell(steps []explore.Step, explain func(*telling) string) Story {
	t := &telling{Setting: s, rows: s.rowsOf(steps)}
	explain(t)
	shown := t.shortened()
	for i, r := range shown {
		r.Number = i + 1
	}

	story := Story{Before: s.Before, Why: explain(t)}
	for _, r := range shown {
		story.Steps = append(story.Steps, r.Step)
	}
	return story
}

// fitsAScreen is a number of rows.
const fitsAScreen = 14

// shortened is for a long story. It leaves out the tries that begin after the harm,
// and tells each that does not matter in one row. If that is not enough, the acks and inserts go that decide nothing.
func (t *telling) shortened() rows {
	harm := t.rows.last(func(r *row) bool { return r.Mark == Harm })
	if harm == nil || len(t.rows) <= fitsAScreen {
		return t.rows
	}
	end := t.rows.last(func(r *row) bool { return r.cited || r == harm })
	shown := t.rows.where(func(r *row) bool { return r.raw.Try <= end.raw.Number })

	for _, opening := range shown.where((*row).opensTry) {
		try := shown.tryOf(opening)
		matters := try.last(func(r *row) bool { return r.cited || r.Mark == Harm || r.Mark == Fault }) != nil
		if len(shown) <= fitsAScreen || matters {
			continue
		}
		opening.Result = "it is handled, and changes no balance"
		if paid := try.last((*row).hasPaid); paid != nil {
			opening.Result = "it is handled: " + paid.Text
		}
		shown = shown.where(func(r *row) bool { return !slices.Contains(try[1:], r) })
	}

	if len(shown) <= fitsAScreen {
		return shown
	}
	return shown.where(func(r *row) bool {
		addsOnly := r.Kind == "sql" && r.raw.Command == "INSERT" && !r.hasPaid() && r.raw.WaitsFor == ""
		return r.cited || r.Mark != "" || r.Kind != "ack" && !addsOnly
	})
}

type rows []*row

func (all rows) where(is func(*row) bool) (found rows) {
	for _, r := range all {
		if is(r) {
			found = append(found, r)
		}
	}
	return found
}

// last returns nil if there is none.
func (all rows) last(is func(*row) bool) *row {
	for _, r := range slices.Backward(all) {
		if is(r) {
			return r
		}
	}
	return nil
}

// tryOf is all that a consumer has done with one delivery.
func (all rows) tryOf(of *row) rows {
	return all.where(func(r *row) bool { return r.raw.Try == of.raw.Try })
}

func (all rows) before(end *row) rows {
	return all.where(func(r *row) bool { return r.raw.Number < end.raw.Number })
}

// commitOf is the row that commits what a row has changed, or nil.
func (all rows) commitOf(write *row) *row {
	return all.last(func(r *row) bool { return r.raw.Number == write.raw.CommittedAt && r.Kind != spend })
}

func (r *row) opensTry() bool  { return r.raw.Number == r.raw.Try }
func (r *row) isCrash() bool   { return r.raw.Fault == explore.Crash }
func (r *row) isFailure() bool { return r.isCrash() || r.raw.Fault == explore.Error }

// is says that a row is of a kind, and has happened.
func (r *row) is(kind string) bool { return r.Kind == kind && !r.isFailure() && r.raw.WaitsFor == "" }

func (r *row) hasPaid() bool { return payee(r.raw) != "" && r.raw.CommittedAt > 0 && r.Kind != spend }
