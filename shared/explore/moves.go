package explore

import "slices"

// option is a move that can be made now, with the faults that it would add to the schedule.
type option struct {
	move
	faults []Fault
}

// options lists every move that can be made now. The usual one has no faults.
// There is none such once all the work is done, and then only repeats are left.
func (r *run) options() []option {
	usual := r.usualConsumer()
	busy := &r.consumers[usual]

	var all []option
	newOneOffered := false
	for _, i := range r.consumersFrom(usual) {
		// A switch is left out where it would come to the same as one just before or after.
		switching := i != usual
		if switching && (busy.stoppedAt("ack") || busy.stoppedAt("begin")) {
			continue
		}
		onlyTake := switching && busy.justBegan()

		c := &r.consumers[i]
		var moves []move
		switch {
		case c.stopped() && !onlyTake:
			moves = r.stepMoves(i)
		case c.job == nil && c.process != nil:
			moves = r.idleMoves(i, onlyTake)
		case c.job == nil && !newOneOffered: // two consumers that have no memory yet are alike
			moves = r.idleMoves(i, onlyTake)
			newOneOffered = true
		}
		for _, m := range moves {
			all = append(all, option{move: m, faults: m.faults(switching)})
		}
	}
	return all
}

// stepMoves are what can happen to the step that a consumer stands before.
func (r *run) stepMoves(i int) []move {
	c := &r.consumers[i]
	moves := []move{newMove(i, goOn, 0)}
	if !c.stoppedAt("begin") && !r.crashIsAsBefore(i) {
		moves = append(moves, newMove(i, crash, 0))
	}
	if !c.stoppedAt("ack") && !c.stoppedAt("rollback") { // a lost ack is a repeat
		moves = append(moves, newMove(i, fail, 0))
	}
	if c.stop.lasting {
		moves = append(moves, newMove(i, loseReply, 0))
	}
	return moves
}

// idleMoves give an idle consumer a job from the queue or, unless onlyTake, a repeat or the background work.
func (r *run) idleMoves(i int, onlyTake bool) []move {
	var moves []move
	for place := range r.queue {
		moves = append(moves, newMove(i, take, place))
	}
	if onlyTake {
		return moves
	}

	if r.mayStartBackground() {
		moves = append(moves, newMove(i, startBackground, 0))
	}
	for _, number := range r.begun {
		for _, a := range r.repeatsOf(number) {
			moves = append(moves, newMove(i, a, number))
		}
	}
	return moves
}

// mayStartBackground says that other work is under way, and that the queue has no round to take instead.
func (r *run) mayStartBackground() bool {
	inBackground := func(c consumer) bool { return c.hasJob() && c.job.isBackground() }
	return r.search.Background != nil && r.any(consumer.hasJob) && !r.any(inBackground) &&
		!slices.ContainsFunc(r.queue, (*job).isBackground)
}

// repeatsOf are the ways in which an input can come again. Time passes once, and only when all the work is done.
func (r *run) repeatsOf(number int) []action {
	if number == 0 {
		return []action{repeat}
	}
	mayRenew := r.inputs[number-1].mayRenew()
	mayWait := r.moved == nil && !r.any(consumer.hasJob) && len(r.queue) == 0

	actions := []action{repeat}
	if mayRenew {
		actions = append(actions, repeatNewID)
	}
	if mayWait && r.search.Bounds.varies(Repeat) {
		actions = append(actions, later)
	}
	if mayWait && mayRenew {
		actions = append(actions, laterNewID)
	}
	return actions
}

// faults are those that the move adds to a schedule.
func (m move) faults(switching bool) []Fault {
	var faults []Fault
	if m.action == take && m.n > 0 {
		faults = append(faults, Reorder)
	}
	if switching {
		faults = append(faults, Switch)
	}
	return append(faults, faultsOf[m.action]...)
}

// consumersFrom lists every consumer, starting with one and going round.
func (r *run) consumersFrom(first int) []int {
	order := make([]int, len(r.consumers))
	for offset := range order {
		order[offset] = (first + offset) % len(order)
	}
	return order
}

// usualConsumer is the one that moves unless there is a switch: the same as before,
// until it finishes, waits or spins. Then one that has stopped goes on, before any takes a new job.
func (r *run) usualConsumer() int {
	var stopped, idle []int
	for _, i := range r.consumersFrom(r.current) {
		c := &r.consumers[i]
		switch {
		case c.job == nil:
			idle = append(idle, i)
		case !c.running:
			stopped = append(stopped, i)
		}
	}

	switch {
	case len(stopped) > 1 && stopped[0] == r.current && r.spinning():
		return stopped[1]
	case len(stopped) > 0:
		return stopped[0]
	case len(idle) > 0:
		return idle[0]
	default:
		return r.current
	}
}

// spinning says that the current consumer keeps getting the same answer,
// as when it polls for a lock that another holds.
func (r *run) spinning() bool {
	last := r.story[len(r.story)-1]
	same := 0
	for _, s := range slices.Backward(r.story) {
		if s.Consumer != last.Consumer || s.Kind == "receive" {
			break
		}
		if s.site() == last.site() && s.Result == last.Result {
			same++
		}
	}
	return same >= 5
}
