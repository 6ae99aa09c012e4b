package chaos

import (
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// These tests crash their PostgreSQL, so they run one at a time.
func TestMain(m *testing.M) {
	process.Main(nil)
	Main(m)
}

func TestEventsLoseNothingAndDoubleNothing(t *testing.T) {
	r := Must(Run(t.Context(), Server(t), Config{Seed: 1, Users: 2400}))(t)
	Equal(t, "violations", r.Violations, []Violation{})
	Equal(t, "most kinds of fault fired", len(r.Faults) > len(faults)/2, true)
	long := []string{
		"failover", "other-contracts", "rolling-upgrade", "prune", "slow-handler", "handler-fails",
		"restore-registration", "restore-bonus", "restore-bus", "lagging-failover",
	}
	for _, kind := range long {
		Equal(t, kind+" fired", r.Faults[kind], 1)
	}
}

func TestCommandsAreCaughtDoubling(t *testing.T) {
	r := Must(Run(t.Context(), Server(t), Config{Seed: 1, Users: 2400, Variant: variant.Command}))(t)
	Equal(t, "doubled some, lost none", r.Doubled > 0 && r.Lost == 0, true)
	Contains(t, strings.Join(r.Violations[0].History, "\n"), "register: accepted", "stored: granted 50")
}

func TestTheCheckerFindsAMessageThatWasDroppedForGood(t *testing.T) {
	r := Must(start(t.Context(), Server(t), Config{Users: 4}))(t)
	defer r.close()
	Must(r.Arm(stack.Registration, process.Lose))(t)
	r.Kill("registration-2")
	for user := range r.users {
		Check(t, r.register(t.Context(), user))
	}
	Check(t, r.Settle(t.Context()))
	report := Must(r.check(t.Context()))(t)
	Equal(t, "lost, doubled, other", []int{report.Lost, report.Doubled, report.Other}, []int{1, 0, 0})
	Equal(t, "whose", report.Violations[0].User, *r.users[0].id.Load())
}

func TestACutoverPaysEveryoneAndNobodyAgain(t *testing.T) {
	r := Must(Run(t.Context(), Server(t), Config{Seed: 1, Users: 1200, From: variant.Command}))(t)
	Equal(t, "violations", r.Violations, []Violation{})
	Equal(t, "kills of cutover and of announce", []int{r.Cutover.Steps[1].Killed, r.Cutover.Steps[3].Killed}, []int{1, 1})
	Equal(t, "step 4 made a lost command good", r.Cutover.MadeGood > 0, true)
	Equal(t, "a command came late", r.Faults["late-command"] > 0, true)
}

func TestACutoverWithoutAFaultOrAStepProvesNothing(t *testing.T) {
	m := newMove(variant.Command)
	for step := range m.steps {
		Refused(t, m.check(&Report{Faults: map[string]int{"kill": 1}}, nil), m.steps[step].Name+" never ran")
		Check(t, m.note(step+1, nil))
	}
	Refused(t, m.check(&Report{}, nil), "no fault fired")
}

func TestTheSeedRepeatsTheSchedule(t *testing.T) {
	of := func(seed uint64) []blow { return schedule(seed, 100, "postgres", true) }
	Equal(t, "the same seed", of(7), of(7))
	Equal(t, "another seed starts alike", of(7)[0].length == of(8)[0].length, false)
}
