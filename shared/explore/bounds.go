package explore

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/text"
)

// Fault is one way in which a schedule differs from the undisturbed one, where a
// single consumer handles each message once, in order.
type Fault string

// The faults. The last three are the failures.
const (
	Repeat    Fault = "repeat"     // a message comes again
	NewID     Fault = "new-id"     // it comes again under a new id
	Later     Fault = "later"      // it comes again 400 days later
	Reorder   Fault = "reorder"    // a message overtakes another
	Switch    Fault = "switch"     // another consumer takes the next step
	Crash     Fault = "crash"      // the process dies, and loses its transaction and its memory
	Error     Fault = "error"      // a step does not happen, and reports a broken connection
	LostReply Fault = "lost-reply" // a commit, a publish or a call happens, and reports a broken connection
)

var allFaults = []Fault{Repeat, NewID, Later, Reorder, Switch, Crash, Error, LostReply}

func (f Fault) isFailure() bool { return f == Crash || f == Error || f == LostReply }

// Bounds say which schedules to play. Each zero stands for the default.
type Bounds struct {
	Faults    int     // in one schedule, at most: 3
	Failures  int     // how many of those may be failures: 1
	Consumers int     // processes, from 1 to 3: 2
	Without   []Fault // those to switch off

	// Exhaustive also plays the schedules that are taken to be the same as another.
	Exhaustive bool

	// The budget. A search that uses it up is stopped.
	Time      time.Duration // 2 minutes
	Schedules int           // 100,000

	Patience  time.Duration // how long one message may take before the handler counts as hung: 2 s, or 10 s for a Program
	Databases int           // how many schedules to play at a time: twice the cores, and at most 8
}

const (
	mostConsumers = 3
	mostMessages  = 20
	mostSchedules = 1_000_000
	mostDatabases = 32
)

// complete fills in the defaults, and refuses what cannot work.
func (b Bounds) complete() (Bounds, error) {
	b.Faults = cmp.Or(b.Faults, 3)
	b.Failures = cmp.Or(b.Failures, 1)
	b.Consumers = cmp.Or(b.Consumers, 2)
	b.Time = cmp.Or(b.Time, 2*time.Minute)
	b.Schedules = cmp.Or(b.Schedules, 100_000)
	b.Patience = cmp.Or(b.Patience, 2*time.Second)
	b.Databases = cmp.Or(b.Databases, min(2*runtime.GOMAXPROCS(0), 8))

	for _, f := range b.Without {
		if !slices.Contains(allFaults, f) {
			return b, fmt.Errorf("unknown fault %s in Bounds.Without; choose from %v", text.Quote(string(f)), allFaults)
		}
	}
	switch {
	case min(b.Faults, b.Failures, b.Consumers, b.Schedules, b.Databases) < 0 || min(b.Time, b.Patience) < 0:
		return b, errors.New("no bound can be negative; to switch a fault off, name it in Bounds.Without")
	case b.Consumers > mostConsumers || b.Schedules > mostSchedules || b.Databases > mostDatabases:
		return b, fmt.Errorf("the limits are %d consumers, %d schedules and %d databases",
			mostConsumers, mostSchedules, mostDatabases)
	}

	if b.Consumers == 1 {
		b.Without = append(slices.Clone(b.Without), Switch)
	}
	if !b.varies(Repeat) && !b.varies(NewID) {
		b.Without = append(slices.Clone(b.Without), Later)
	}
	return b, nil
}

// forProgram allows for a first request that is slow, and for a body whose id cannot be found.
func (b Bounds) forProgram(knowsID bool) Bounds {
	b.Patience = cmp.Or(b.Patience, 10*time.Second)
	if !knowsID {
		b.Without = append(slices.Clone(b.Without), NewID)
	}
	return b
}

func (b Bounds) varies(f Fault) bool { return !slices.Contains(b.Without, f) }

// admit says whether one schedule may have all these faults.
func (b Bounds) admit(faults []Fault) bool {
	isOff := func(f Fault) bool { return !b.varies(f) }
	return len(faults) <= b.Faults && countFailures(faults) <= b.Failures && !slices.ContainsFunc(faults, isOff)
}

func countFailures(faults []Fault) (count int) {
	for _, f := range faults {
		if f.isFailure() {
			count++
		}
	}
	return count
}

// describe states the bounds for a person.
func (b Bounds) describe() string {
	var all, failures []string
	for _, f := range allFaults {
		if !b.varies(f) {
			continue
		}
		all = append(all, string(f))
		if f.isFailure() {
			failures = append(failures, string(f))
		}
	}
	if all == nil {
		return "no faults"
	}

	said := fmt.Sprintf("%s, and up to %s in a schedule: %s",
		text.Count(b.Consumers, "consumer"), text.Count(b.Faults, "fault"), strings.Join(all, ", "))
	if failures != nil && b.Failures < b.Faults {
		said += fmt.Sprintf(" (at most %d %s)", b.Failures, strings.Join(failures, " or "))
	}
	return said
}
