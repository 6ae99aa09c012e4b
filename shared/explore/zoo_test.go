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

			onPgx := search(t, throughPgx(wrong.Subject))
			Equal(t, "found through pgx", onPgx.Found, wrong.Found)
			Equal(t, "faults through pgx", faultsOf(onPgx.Story), wrong.BrokenBy)
		})
	}
}

func TestEachRightHandlerHolds(t *testing.T) {
	t.Parallel()
	for _, right := range zoo.Right() {
		t.Run(right.Name, func(t *testing.T) {
			result := search(t, right.Subject)
			t.Log("\n" + result.String())
			Equal(t, "verdict", result.Verdict, explore.Held)
			Equal(t, "it played many schedules", result.Schedules > 100, true)
			Equal(t, "notes", result.Notes, nil)

			right.Subject.Bounds.Faults = 2
			onPgx := search(t, throughPgx(right.Subject))
			Equal(t, "verdict through pgx of "+onPgx.String(), onPgx.Verdict, explore.Held)
		})
	}
}

func TestAFailureNamesTheTwoStepsThatConflict(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][2]string{
		"look then insert":              {"SELECT EXISTS", "INSERT INTO grants"},
		"a lock after the snapshot":     {"SELECT EXISTS", "INSERT INTO grants"},
		"read, add, write":              {"SELECT balance", "UPDATE accounts"},
		"the message id as the key":     {"INSERT INTO grants", "INSERT INTO grants"},
		"last writer wins":              {"UPDATE accounts SET plan = 'gold'", "UPDATE accounts SET plan = 'silver'"},
		"a call inside the transaction": {"calls out", "calls out"},
	} {
		result := search(t, exhibit(name))
		for i, number := range result.Conflict.Steps {
			Contains(t, result.Story[number-1].Text, want[i])
		}
		Contains(t, words(result), result.Conflict.Says)
	}
	Equal(t, "where a step is only missing", search(t, exhibit("ack first")).Conflict, nil)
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
