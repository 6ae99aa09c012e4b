package explore_test

import (
	"slices"
	"testing"

	"example.com/bonuslab/internal/zoo"
	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
)

func TestEachWrongHandlerFailsForItsOwnReason(t *testing.T) {
	t.Parallel()
	for _, wrong := range zoo.Wrong() {
		t.Run(wrong.Name, func(t *testing.T) {
			result := search(t, wrong.Subject)
			t.Log("\n" + result.String())
			Equal(t, "verdict", result.Verdict, explore.Failed)
			Equal(t, "found", result.Found, wrong.Found)
			Equal(t, "faults", faultsOf(result.Story), wrong.BrokenBy)
			Equal(t, "notes", result.Notes, nil)
		})
	}
}

func TestEachRightHandlerHolds(t *testing.T) {
	t.Parallel()
	for _, right := range zoo.Right() {
		t.Run(right.Name, func(t *testing.T) {
			if len(right.Subject.Messages) > 1 { // the benchmark goes on to three
				right.Subject.Bounds.Faults = 2
			}
			result := search(t, right.Subject)
			t.Log("\n" + result.String())
			Equal(t, "verdict", result.Verdict, explore.Held)
			Equal(t, "it played many schedules", result.Schedules > 100, true)
			Equal(t, "notes", result.Notes, nil)
		})
	}
}

// faultsOf lists a story's faults. A switch is a step by one consumer while another is in the middle of a message.
func faultsOf(story []explore.Step) (faults []explore.Fault) {
	busy := map[string]bool{}
	switched := false
	for _, s := range story {
		if s.Fault != "" {
			faults = append(faults, s.Fault)
		}
		if s.Kind == "receive" {
			switched = switched || len(busy) > 0
			busy[s.Consumer] = true
		} else if s.Kind == "ack" || s.Kind == "error" || s.Fault == explore.Crash {
			delete(busy, s.Consumer)
		}
	}
	if switched {
		faults = append(faults, explore.Switch)
	}
	return faults
}

func exhibit(name string) explore.Subject {
	all := append(zoo.Wrong(), zoo.Right()...)
	return all[slices.IndexFunc(all, func(h zoo.Handler) bool { return h.Name == name })].Subject
}
