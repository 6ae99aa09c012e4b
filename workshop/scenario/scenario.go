// Package scenario is the one list of things that go wrong. The terminal, the
// page and the tests all play it, against real processes.
package scenario

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/stack"
)

// Scenario is a fault to compare the variants under, or a story with its own cast. The zero value is free play.
type Scenario struct {
	Name     string   `json:"name"`
	Summary  string   `json:"summary"`
	Question Question `json:"question"` // to be answered before the first step
	Lesson   string   `json:"lesson"`
	Story    []Cast   `json:"story"` // nil for a row of the table
	Steps    []Step   `json:"steps"`
}

// Cast is a stack that a scenario is played on.
type Cast struct {
	Label        string `json:"label"`
	Guard        string `json:"-"` // against repeats; a story's lanes say theirs in their labels
	Shows        string `json:"-"` // the function that its story is about, if that is not its handler
	stack.Config `json:"-"`
}

// The guards of the variants.
const (
	noGuard = "no guard"
	byID    = "guard: message id"
	byUser  = "guard: user id"
)

// Step is one thing that happens.
type Step struct {
	Say string                             `json:"say"`
	Do  func(*Play, context.Context) error `json:"-"`
}

// All returns the rows of the table, and then the stories.
func All() []Scenario {
	all := slices.Concat(Table(), losses(), arguments(), ledgerStories(), mendingStories(), []Scenario{cutoverStory()})
	for i := range all {
		if all[i].Question.Ask == "" {
			all[i].Question = endsRight
		}
	}
	return all
}

// Find returns the scenario or story with that name.
func Find(name string) (Scenario, error) {
	var names []string
	for _, s := range All() {
		if strings.EqualFold(s.Name, strings.TrimSpace(name)) {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Scenario{}, problem.Invalid("no scenario " + text.Quote(name) + "; choose from " + strings.Join(names, ", "))
}

// Casts are the story's own, or one lane for each variant. A lane has one guard
// at most, so that its result has one cause: event runs with receipts off.
func (s Scenario) Casts() []Cast {
	if s.Story != nil {
		return s.Story
	}
	guards := map[variant.Variant]string{variant.CommandDedup: byID, variant.Event: byUser}
	var casts []Cast
	for _, v := range variant.All() {
		c := cast(string(v), v, "")
		c.Guard = cmp.Or(guards[v], noGuard)
		casts = append(casts, c)
	}
	return casts
}

const welcome = "welcome-bonus@1"

// cast runs the contract that grants, and no other.
func cast(label string, v variant.Variant, plug string) Cast {
	options := bonus.Options{Variant: v, ReceiptsOff: v == variant.Event}
	if !v.SendsCommand() {
		options.Consumers = []string{welcome}
	}
	return Cast{Label: label, Config: stack.Config{Options: options, Plug: plug}}
}

func eventLane(label, plug string) Cast { return cast(label, variant.Event, plug) }

// withLedger is the event variant with both of its guards, and perhaps more contracts.
func withLedger(label string, more ...string) Cast {
	c := eventLane(label, "")
	c.ReceiptsOff = false
	c.Consumers = append(c.Consumers, more...)
	return c
}

// Result is how a scenario ended on one stack.
type Result struct {
	Scenario string          `json:"scenario"`
	Variant  variant.Variant `json:"variant"`
	Label    string          `json:"label"`
	Users    int64           `json:"users"`
	Expected int64           `json:"expected"` // the users' welcome bonuses
	Meant    int64           `json:"meant"`
	Total    int64           `json:"total"`
	// WrongUsers counts the users who have more or less than was meant.
	WrongUsers int64 `json:"wrong_users"`

	Verdict  Verdict         `json:"-"`
	Observed [][]stack.Entry `json:"-"` // for each step
}

// Right reports whether each user has what was meant.
func (r Result) Right() bool { return r.Verdict.Mark == MarkRight }

// Run plays a scenario to its end, on a stack that may have played others before.
func (s Scenario) Run(ctx context.Context, on *stack.Stack, cast Cast) (Result, error) {
	p := s.Begin(on, cast)
	defer p.End()
	r := Result{Scenario: s.Name, Variant: on.Variant, Label: cast.Label}
	for _, step := range s.Steps {
		_, seen := on.Since(0)
		if err := p.Next(ctx); err != nil {
			return r, fmt.Errorf("%s on %s, at %q: %w", s.Name, cast.Label, step.Say, err)
		}
		entries, _ := on.Since(seen)
		r.Observed = append(r.Observed, entries)
	}

	v, err := p.Judge(ctx)
	r.Verdict = v
	r.Users = int64(len(v.Users))
	r.Expected = r.Users * bonus.WelcomeBonus
	r.Meant = v.Meant
	r.Total = v.Total
	r.WrongUsers = r.Users - int64(v.Standings[Right])
	return r, err
}
