package explore

import (
	"context"
	"slices"
	"time"

	"example.com/bonuslab/shared/clock"
)

// run plays one schedule. It is the broker and the scheduler:
// only the consumer that it lets go on is running.
type run struct {
	search   *search
	db       *database
	schedule schedule
	chosen   int // how many of its choices have been made
	manner

	inputs    []input
	queue     []*job
	begun     []int // the numbers of the inputs that can be repeated; 0 is the background work
	consumers []consumer
	current   int // the consumer that moved last
	outside   outside
	newIDs    []string // pairs of a new id and the original one
	sent      bool     // Send has returned nil
	jobEnded  bool     // since the last look at the outbox and the ledger's queues

	clock *clock.Clock
	moved map[string]string // nil until the fault Later: each time that it has moved back, with the original

	ifUntouched error // what to say of a Program if the story has no statement

	// For a flow.
	delivered int     // how many of the published messages
	forwarded []int64 // these rows of the outbox

	// For a subject with a Ledger.
	hasQueued bool          // its queues have had something
	waited    time.Duration // for its retries

	// For reduce.go.
	states             []digest // at each turn
	committed, sentOut digest
	commits            int
	undoable           bool // the latest move was a step that a crash would undo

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
	history  history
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
	site    site
	verdict chan<- Fault // lets the step happen: with "", or with the failure to inject
}

// outcome is what came of a schedule.
type outcome struct {
	story           []Step
	turns           []stops
	branches        []schedule // those that differ from this one by one more choice, at a later turn
	reactions       []reaction
	hasHiddenState  bool // see reduce.go
	waitedToPrepare bool // which no later run will, so this one does not count
	raced           bool // PostgreSQL has chosen between two statements that waited

	expected, found string     // differ if the rule failed
	hint            string     // helps to read those two
	diagnosis       *diagnosis // why the schedule could not be finished
	hung            bool
	missed          bool   // it needs PostgreSQL to choose otherwise, and so was not played
	unrepeatable    string // how it differed from the last time
}

func (o outcome) failed() bool { return o.diagnosis != nil || o.expected != o.found }

// play makes moves until all the work is done, or something is wrong.
func (r *run) play(ctx context.Context) error {
	defer r.stopProcesses()

	known := r.schedule.known
	for turn := 0; r.diagnosis == nil; turn++ {
		r.turns = append(r.turns, r.stops())
		if turn < len(known) && r.turns[turn] != known[turn] {
			r.unrepeatable = difference(known[turn], r.turns[turn])
			return nil
		}

		m, found := r.nextMove(turn)
		if !found {
			break
		}
		waiting := r.waiting()
		if err := r.make(ctx, m); err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
		r.undoable = r.undoable && r.waiting() == waiting
	}

	if r.chosen < len(r.schedule.choices) && r.diagnosis == nil {
		r.unrepeatable = "the move " + r.schedule.choices[r.chosen].String() + " cannot be made"
	}
	return nil
}

// nextMove is the one that the schedule names for this turn, or else the usual one.
func (r *run) nextMove(turn int) (_ move, found bool) {
	options := r.options()
	wanted := func(o option) bool { return len(o.faults) == 0 }
	left := r.schedule.choices[r.chosen:]
	isChosen := len(left) > 0 && int(left[0].turn) == turn
	if isChosen {
		wanted = func(o option) bool { return o.move == left[0].move }
	}

	r.states = append(r.states, 0)
	if len(left) == 0 && (r.onlyOrders || len(r.schedule.faults) < r.search.Bounds.Faults) {
		r.states[turn] = r.state()
		r.branch(turn, options)
	}

	next := slices.IndexFunc(options, wanted)
	if next < 0 {
		return move{}, false
	}
	if isChosen {
		r.chosen++
	}
	return options[next].move, true
}

// branch notes the schedules that make another move at this turn.
func (r *run) branch(turn int, options []option) {
	for _, o := range options {
		faults := slices.Concat(r.schedule.faults, o.faults)
		admitted := len(o.faults) > 0 && r.search.Bounds.admit(faults)
		if r.onlyOrders {
			admitted = r.isAnotherOrder(o)
		}
		if admitted {
			r.branches = append(r.branches, schedule{
				choices: append(slices.Clone(r.schedule.choices), choice{turn: int32(turn), move: o.move}),
				faults:  faults,
				same:    r.digestOfBranch(o.move, faults),
				known:   r.turns,
			})
		}
	}
}

func (r *run) make(ctx context.Context, m move) error {
	r.current = int(m.consumer)
	r.undoable = false
	switch m.action {
	case take:
		r.take(int(m.n))
	case startBackground:
		r.begin(&job{kind: backgroundJob}, "")
	case later, laterNewID:
		if err := r.letTimePass(ctx); err != nil {
			return err
		}
		r.begin(r.repeatOf(m), Later)
	case repeat, repeatNewID:
		r.begin(r.repeatOf(m), m.action.fault())
	case crash:
		r.crash()
	default:
		r.release(m.action.fault())
	}
	return nil
}

// release lets the current consumer take the step that it stands before, or meet a failure there.
func (r *run) release(failure Fault) {
	c := &r.consumers[r.current]
	if c.stop.Kind != "begin" {
		c.steps++
	}
	if c.stop.Kind == "ack" {
		c.job.acked = true
	}
	if failure != "" {
		c.job.injected = true
	}
	r.undoable = failure == "" && !c.stop.lasting && (c.stop.Kind == "sql" || c.stop.Kind == "rollback")
	c.running = true
	c.stop.verdict <- failure
}

func (r *run) crash() {
	c := &r.consumers[r.current]
	step := c.stop.Step
	step.Fault = Crash
	r.tell(r.current, step)
	c.process.kill()
	if c.process.program != nil { // so that it can be taken again
		<-c.process.jobEnded
	}

	j := c.job
	*c = consumer{}
	j.injected = true
	r.finish(j, false)
}

func consumerName(i int) string { return string(rune('A' + i)) }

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
// so that it does not run beside the next schedule. A program's request ends within a second.
func (r *run) awaitJobs() {
	enough := time.After(20 * time.Millisecond)
	if r.search.Program != nil {
		enough = nil
	}
	for _, ended := range r.jobs {
		select {
		case <-ended:
		case <-enough:
			return
		}
	}
}
