package explore

import "slices"

// option is a move that can be made now, with the faults that it would add to the schedule.
type option struct {
	move
	faults []Fault
}

// options lists every move that can be made now. The usual one has no faults.
// There is none such once all the work is done, and then only repeats are left.
func (r *run) options() (all []option) {
	usual := r.usualConsumer()
	unused := false
	for offset := range r.consumers {
		i := (usual + offset) % len(r.consumers)
		c := &r.consumers[i]
		add := func(a action, n int, faults ...Fault) {
			if i != usual {
				faults = append(faults, Switch)
			}
			if f, faulty := faultOf[a]; faulty {
				faults = append(faults, f)
			}
			all = append(all, option{move{int8(i), a, int8(n)}, faults})
		}
		// A switch is left out where it would come to the same as one just before or after.
		switching, busy := i != usual, &r.consumers[usual]
		switch {
		case switching && (busy.stoppedAt("ack") || busy.stoppedAt("begin")):
		case c.stop != nil && !c.running:
			if switching && busy.justBegan() {
				continue
			}
			add(goOn, 0)
			if !c.stoppedAt("begin") {
				add(crash, 0)
			}
			if !c.stoppedAt("ack") && !c.stoppedAt("rollback") { // a lost ack is a repeat
				add(fail, 0)
			}
			if c.stop.lasting {
				add(loseReply, 0)
			}
		case c.job == nil && (c.process != nil || !unused): // two consumers that have no memory yet are alike
			unused = unused || c.process == nil
			for place := range r.queue {
				if place == 0 {
					add(take, 0)
				} else {
					add(take, place, Reorder)
				}
			}
			if switching && busy.justBegan() {
				continue
			}
			for _, number := range r.begun {
				if add(repeat, number); number > 0 {
					add(repeatNewID, number)
				}
			}
		}
	}
	return all
}

// usualConsumer is the one that moves unless there is a switch: the same as before,
// until it finishes, waits or spins. Then one that has stopped goes on, before any takes a new job.
func (r *run) usualConsumer() int {
	var stopped, idle []int
	for offset := range r.consumers {
		i := (r.current + offset) % len(r.consumers)
		if c := &r.consumers[i]; c.job == nil {
			idle = append(idle, i)
		} else if !c.running {
			stopped = append(stopped, i)
		}
	}
	if len(stopped) > 1 && stopped[0] == r.current && r.spinning() {
		return stopped[1]
	}
	return slices.Concat(stopped, idle, []int{r.current})[0]
}

// spinning says that the current consumer keeps getting the same answer, as when it polls for a lock that another holds.
func (r *run) spinning() bool {
	last, same := r.story[len(r.story)-1], 0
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

func (c *consumer) justBegan() bool { return c.job != nil && c.steps == 0 && !c.running }

func (c *consumer) stoppedAt(kind string) bool {
	return c.stop != nil && !c.running && c.stop.Kind == kind
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
