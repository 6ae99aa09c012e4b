package explore

// plan is the schedules that have yet to be played, by their number of faults.
type plan struct {
	search  *search
	levels  map[int][]schedule
	planned map[digest][]Fault // of the schedule that stands for all with that digest
	did     map[digest]digest  // by what a job had seen

	skipped   bool // it has taken two states for one
	remembers bool
}

func (s *search) newPlan() *plan {
	return &plan{
		search:    s,
		levels:    map[int][]schedule{},
		planned:   map[digest][]Fault{},
		did:       map[digest]digest{},
		remembers: s.remembers || s.Bounds.Exhaustive,
	}
}

// add plans the branches of a schedule that has held.
func (p *plan) add(o outcome) {
	p.remembers = p.remembers || o.hasHiddenState
	for _, r := range o.reactions {
		if p.remembers {
			break
		}
		before, known := p.did[r.seen]
		p.remembers = known && before != r.did
		p.did[r.seen] = r.did
	}

	for _, branch := range o.branches {
		faults := len(branch.faults)
		switch {
		case len(p.levels[faults]) > p.search.Bounds.Schedules: // the budget will run out before this one
		case p.remembers || o.raced:
			p.levels[faults] = append(p.levels[faults], branch)
		case p.covers(branch):
			p.skipped = true
		default:
			p.planned[branch.same] = branch.faults
			p.levels[faults] = append(p.levels[faults], branch)
		}
	}
}

// covers says that a planned schedule is the same as this one, and leaves room for as many more faults.
func (p *plan) covers(s schedule) bool {
	faults, isPlanned := p.planned[s.same]
	return isPlanned && len(faults) <= len(s.faults) && countFailures(faults) <= countFailures(s.faults)
}
