// Package scenario is the one list of things that go wrong. The terminal, the
// page and the tests all play it, against real processes.
package scenario

import (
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

// Scenario is a fault to compare the variants under, or a story with its own cast.
type Scenario struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Lesson  string `json:"lesson"`
	Users   int64  `json:"users"`
	Extra   int64  `json:"extra"` // meant beyond the welcome bonuses: a goodwill grant, or less a spend
	Story   []Cast `json:"story"` // nil for a row of the table
	Steps   []Step `json:"steps"`

	OwnVerdict bool `json:"-"` // its last step judges each user, so no total is told
}

// Cast is a stack that a scenario is played on.
type Cast struct {
	Label        string `json:"label"`
	stack.Config `json:"-"`
}

// Step is one thing that happens.
type Step struct {
	Say string                             `json:"say"`
	Do  func(*Play, context.Context) error `json:"-"`
}

// All returns the rows of the table, and then the stories.
func All() []Scenario {
	return slices.Concat(Table(), losses(), arguments(), ledgerStories(), []Scenario{cutoverStory()})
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
	var casts []Cast
	for _, v := range variant.All() {
		casts = append(casts, cast(string(v), v, ""))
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

// Meant is the total of the balances if nothing is lost or doubled.
func (s Scenario) Meant() int64 { return s.Users*bonus.WelcomeBonus + s.Extra }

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

	Observed [][]stack.Entry `json:"-"` // for each step
}

// Right reports whether the total is what was meant, and no two users' errors cancel out in it.
func (r Result) Right() bool { return r.Total == r.Meant && r.WrongUsers == 0 }

// Run plays a scenario on a stack, which may have played others before.
func (s Scenario) Run(ctx context.Context, on *stack.Stack, label string) (Result, error) {
	p := &Play{Stack: on}
	defer p.End()
	r := Result{Scenario: s.Name, Variant: on.Variant, Label: label, Meant: s.Meant()}
	before, err := on.Audit(ctx, false)
	if err != nil {
		return r, err
	}

	_, seen := on.Since(0)
	for _, step := range s.Steps {
		if err := step.Do(p, ctx); err != nil {
			return r, fmt.Errorf("%s on %s, at %q: %w", s.Name, label, step.Say, err)
		}
		var entries []stack.Entry
		entries, seen = on.Since(seen)
		r.Observed = append(r.Observed, entries)
	}

	after, err := on.Audit(ctx, false)
	if err != nil {
		return r, err
	}
	r.Users = int64(len(p.Users))
	r.Expected = r.Users * bonus.WelcomeBonus
	r.Total = after.TotalBalance - before.TotalBalance
	r.WrongUsers, err = p.wrongUsers(ctx)
	return r, err
}
