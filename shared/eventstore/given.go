package eventstore

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Test is the part of *testing.T that [Streams.Given] uses.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Given begins a test of a rule, with no database. The events are what has happened so far.
//
//	cards.Given(t, issued).When(redeem(30)).Then(redeemed)
//	cards.Given(t, issued, redeemed).When(redeem(80)).ThenRefused(errTooLow)
//
// The stream is named "test". An event's time is the At that you give it, or else that of the event before.
func (s Streams[S, E]) Given(t Test, events ...E) Scene[S, E] {
	t.Helper()
	opened, err := s.open()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return Scene[S, E]{t: t, store: opened}.after(events)
}

// Scene is a stream in a test.
type Scene[S any, E Event] struct {
	t      Test
	store  store[S, E]
	events []E
}

func (s Scene[S, E]) after(events []E) Scene[S, E] {
	s.t.Helper()
	s.events = slices.Concat(s.events, events)
	state := s.State()
	if _, whole := encodeState(state); !whole && s.store.Rules != "" {
		s.t.Fatalf("this state does not come back whole from JSON, so it would get no snapshot: %+v\n"+
			"Export each field, leave none out of the JSON, and keep times in UTC.", state)
	}
	return s
}

// State is what the events so far lead to. It is folded anew each time, so no two scenes share a map.
func (s Scene[S, E]) State() S {
	s.t.Helper()
	var f folded[S]
	for _, e := range s.events {
		c, err := s.store.extend(f, "test", []E{e}, e.header().At)
		if err != nil {
			s.t.Fatalf("%v", err)
		}
		f = folded[S]{state: c.state, last: c.events[0].header()}
	}
	return f.state
}

// When runs a rule on the state.
func (s Scene[S, E]) When(decide Decide[S, E]) Outcome[S, E] {
	events, err := decide(s.State())
	return Outcome[S, E]{scene: s, events: events, err: err}
}

// Outcome is what a rule has decided in a test.
type Outcome[S any, E Event] struct {
	scene  Scene[S, E]
	events []E
	err    error
}

// Then ends the test unless the rule returned just these events, whatever their headers are.
// It returns the scene after them, for its State or for another When.
func (o Outcome[S, E]) Then(want ...E) Scene[S, E] {
	scene := o.scene
	scene.t.Helper()
	if o.err != nil {
		scene.t.Fatalf("the rule refused: %v\nwant %s", o.err, scene.show(want))
	}
	if !reflect.DeepEqual(withoutHeaders(o.events), withoutHeaders(want)) {
		scene.t.Fatalf("the rule returned other events:\n got %s\nwant %s", scene.show(o.events), scene.show(want))
	}
	return scene.after(withoutHeaders(o.events))
}

// ThenRefused ends the test unless the rule returned this error, as errors.Is sees it.
func (o Outcome[S, E]) ThenRefused(want error) {
	t := o.scene.t
	t.Helper()
	if o.err == nil {
		t.Fatalf("the rule did not refuse:\n got %s\nwant the error: %v", o.scene.show(o.events), want)
	}
	if !errors.Is(o.err, want) {
		t.Fatalf("the rule refused for another reason:\n got %v\nwant %v", o.err, want)
	}
}

func withoutHeaders[E Event](events []E) (bare []E) {
	for _, e := range events {
		bare = append(bare, withHeader(e, Header{}))
	}
	return bare
}

// show writes events as their columns: {type: redeemed, amount: 30}.
func (s Scene[S, E]) show(events []E) string {
	if len(events) == 0 {
		return "no event"
	}
	var shown []string
	for _, e := range events {
		var fields []string
		for i, value := range valuesOf(e, s.store.event) {
			if value != nil {
				fields = append(fields, fmt.Sprintf("%s: %v", s.store.event[i].name, plain(value)))
			}
		}
		shown = append(shown, "{"+list(fields)+"}")
	}
	return strings.Join(shown, " ")
}
