package explore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore/internal/sandbox"
)

// run plays one schedule. It is the broker and the scheduler:
// only the consumer that it lets go on is running.
type run struct {
	search   *search
	db       *sandbox.DB
	schedule schedule

	queue     []*job
	begun     []int // the numbers of the messages that can be repeated; 0 is the background work
	consumers []consumer
	current   int // the consumer that moved last
	outside   outside
	newIDs    []string // pairs of a new id and the original one
	sent      bool     // Send has returned nil

	// For a subject with a Ledger.
	clock     *clock.Clock // it stands still, or a retry could come due in one run and not in the next
	jobEnded  bool         // since the last look at its queues
	hasQueued bool         // they have had something

	events chan event
	jobs   []chan struct{} // each is closed when a job's goroutine ends

	outcome
}

// consumer is a column of the story. After a crash it gets a new process.
type consumer struct {
	process  *Process // nil until its first job
	job      *job     // nil while it is idle
	stop     *stop    // the step that it stands before or, if it is running, is in
	running  bool
	waitsFor string // who holds the lock that it waits for
	toldWait bool   // the story has that wait, and not yet its end
	steps    int    // of this job
	end      *ending
}

func (c consumer) hasJob() bool    { return c.job != nil }
func (c consumer) isRunning() bool { return c.running }
func (c consumer) waits() bool     { return c.waitsFor != "" }

// progresses says that it runs, and is not known to wait for a lock.
func (c consumer) progresses() bool { return c.running && !c.waits() }

// canMove says that it has a job, and it is for the run to let it go on.
func (c consumer) canMove() bool { return c.hasJob() && !c.running }

func (c consumer) justBegan() bool            { return c.canMove() && c.steps == 0 }
func (c consumer) stopped() bool              { return c.stop != nil && !c.running }
func (c consumer) stoppedAt(kind string) bool { return c.stopped() && c.stop.Kind == kind }

// event is a process's word that it has stopped before a step, or has ended its job.
type event struct {
	process *Process
	stop    *stop
	end     *ending
}

type stop struct {
	Step
	verdict chan<- Fault // lets the step happen: with "", or with the failure to inject
}

// outcome is what came of a schedule.
type outcome struct {
	story    []Step
	turns    []stops
	branches []schedule // those that differ from this one by one more choice, at a later turn
	raced    bool       // PostgreSQL has chosen between two statements that waited

	expected, found string // differ if the rule failed
	hint            string // helps to read those two
	diagnosis       string // why the schedule could not be finished
	hung            bool
	missed          bool   // it needs PostgreSQL to choose otherwise, and so was not played
	unrepeatable    string // how it differed from the last time
}

func (o outcome) failed() bool { return o.diagnosis != "" || o.expected != o.found }

// play makes moves until all the work is done, or something is wrong.
func (r *run) play(ctx context.Context) error {
	defer r.stopProcesses()

	choices := r.schedule.choices
	known := r.schedule.known
	for turn := 0; r.diagnosis == ""; turn++ {
		r.turns = append(r.turns, r.stops())
		if turn < len(known) && r.turns[turn] != known[turn] {
			r.unrepeatable = difference(known[turn], r.turns[turn])
			return nil
		}

		options := r.options()
		wanted := func(o option) bool { return len(o.faults) == 0 }
		chosen := len(choices) > 0 && int(choices[0].turn) == turn
		if chosen {
			wanted = func(o option) bool { return o.move == choices[0].move }
		} else if len(choices) == 0 {
			r.branch(turn, options)
		}
		next := slices.IndexFunc(options, wanted)
		if next < 0 {
			break
		}
		if chosen {
			choices = choices[1:]
		}

		r.make(options[next].move)
		if err := r.settle(ctx); err != nil {
			return err
		}
	}

	if len(choices) > 0 && r.diagnosis == "" {
		r.unrepeatable = "the move " + choices[0].String() + " cannot be made"
	}
	return nil
}

// branch notes the schedules that make another move at this turn.
func (r *run) branch(turn int, options []option) {
	for _, o := range options {
		if len(o.faults) == 0 || len(r.schedule.faults) >= r.search.Bounds.Faults {
			continue
		}
		faults := slices.Concat(r.schedule.faults, o.faults)
		if r.search.Bounds.admit(faults) {
			choices := append(slices.Clone(r.schedule.choices), choice{turn: int32(turn), move: o.move})
			r.branches = append(r.branches, schedule{choices: choices, faults: faults, known: r.turns})
		}
	}
}

func (r *run) make(m move) {
	r.current = int(m.consumer)
	c := &r.consumers[r.current]
	switch m.action {
	case take:
		j := r.queue[m.n]
		r.queue = slices.Delete(r.queue, int(m.n), int(m.n)+1)
		var fault Fault
		if m.n > 0 {
			fault = Reorder
		}
		r.begin(r.current, j, fault)
	case repeat, repeatNewID:
		r.begin(r.current, r.repeatOf(int(m.n), m.action == repeatNewID), faultOf[m.action])
	case crash:
		r.crash(r.current)
	default:
		if c.stop.Kind != "begin" {
			c.steps++
		}
		if c.stop.Kind == "ack" {
			c.job.acked = true
		}
		if m.action != goOn {
			c.job.injected = true
		}
		c.running = true
		c.stop.verdict <- faultOf[m.action]
	}
}

func (r *run) crash(i int) {
	c := &r.consumers[i]
	step := c.stop.Step
	step.Fault = Crash
	r.tell(i, step)
	c.process.kill()

	j := c.job
	*c = consumer{}
	j.injected = true
	r.finish(j, false)
}

func (r *run) stops() (all stops) {
	for i, c := range r.consumers {
		if c.stop != nil {
			all[i] = c.stop.site()
		}
	}
	return all
}

func difference(before, now stops) string {
	for i := range now {
		if before[i] != now[i] {
			return fmt.Sprintf("consumer %s came to %s one time, and to %s the next",
				consumerName(i), before[i], now[i])
		}
	}
	return ""
}

func (s site) String() string {
	at := Step{File: s.file, Line: s.line}.at()
	switch s.kind {
	case "":
		return "the end of its work"
	case "sql":
		return "the statement" + at
	default:
		return "the " + s.kind + at
	}
}

func consumerName(i int) string { return string(rune('A' + i)) }

// tell adds a consumer's steps to the story.
func (r *run) tell(i int, steps ...Step) {
	for _, s := range steps {
		s.Consumer = consumerName(i)
		if s.implied && !s.Resumed { // it is told only if something came between it and its statement
			statement := len(r.story) - 1
			for r.story[statement].Consumer != s.Consumer {
				statement--
			}
			if statement == len(r.story)-1 && s.Fault == "" && s.Result == "" && s.WaitsFor == "" {
				continue
			}
			r.story[statement].Result += ", not yet committed"
		}
		r.story = append(r.story, s)
	}
}

func (r *run) stopProcesses() {
	for _, running := range []bool{true, false} { // one that waits for a lock must not get it
		for _, c := range r.consumers {
			if c.process != nil && c.running == running {
				c.process.kill()
			}
		}
	}
}

// awaitJobs gives the code of the stopped processes a moment to return,
// so that it does not run beside the next schedule.
func (r *run) awaitJobs() {
	enough := time.After(20 * time.Millisecond)
	for _, ended := range r.jobs {
		select {
		case <-ended:
		case <-enough:
			return
		}
	}
}
