package explore

import (
	"context"

	"example.com/bonuslab/shared/clock"
)

// played is a schedule with its outcome.
type played struct {
	schedule
	outcome
}

// manner is how a schedule is played, beyond its choices.
type manner struct {
	round      int  // of a parallel one
	telling    bool // its story is to be shown, so it takes the time to place each step
	fresh      bool // each process of a Program is started for it, and really killed
	watchful   bool // it waits to see whether a Program works on after its answer
	onlyOrders bool // it branches only into other orders of the jobs
}

func (s *search) newRun(db *database, of schedule, m manner) *run {
	// No kept process forgets in a crash. So each crash that comes alone is a real one.
	m.fresh = m.fresh || s.fresh || len(of.faults) == 1 && of.faults[0] == Crash
	m.watchful = s.Program != nil && of.token() == undisturbed && !m.onlyOrders

	r := &run{
		search:    s,
		db:        db,
		schedule:  of,
		manner:    m,
		inputs:    s.inputs(),
		consumers: make([]consumer, s.Bounds.Consumers),
		clock:     &clock.Clock{},
		events:    make(chan event, 4*mostConsumers),
	}
	if s.Ledger != nil { // or a retry could come due in one run and not in the next
		r.clock = clock.Stopped(s.opened)
	}
	if s.Send != nil {
		r.queue = append(r.queue, &job{kind: sendJob})
	}
	for i, in := range r.inputs {
		r.queue = append(r.queue, &job{number: i + 1, input: in})
	}
	return r
}

// play plays a schedule and judges it. A handler has hung only if it does so twice: the machine may have stalled.
// If PostgreSQL has chosen another waiting statement than the schedule needs, it gets some more tries.
func (s *search) play(ctx context.Context, db *database, of schedule, m manner) (played, error) {
	for try := 1; ; try++ {
		r := s.newRun(db, of, m)
		if err := r.playOut(ctx); err != nil {
			return played{}, err
		}
		missed := r.raced && r.unrepeatable != ""
		if (r.hung && try < 2) || ((missed || r.waitedToPrepare) && try < 10) {
			continue
		}
		if missed {
			return played{schedule: of, outcome: outcome{missed: true}}, nil
		}

		if r.diagnosis == nil && r.unrepeatable == "" {
			if err := r.judge(ctx); err != nil {
				return played{}, err
			}
		}
		return played{schedule: of, outcome: r.outcome}, nil
	}
}

// playOut plays on tables that are as the migrations left them.
func (r *run) playOut(ctx context.Context) (err error) {
	if err := r.search.reset(ctx, r.db); err != nil {
		return err
	}
	if r.schedule.parallel {
		err = r.playInParallel(ctx)
	} else {
		err = r.play(ctx)
	}
	r.awaitJobs()
	if err != nil {
		return err
	}

	for _, step := range r.story {
		if step.OutsideTransaction {
			r.search.note("The statement" + step.at() + " writes outside the transaction that its handler has open, " +
				"so a rollback does not undo it. Run it on that transaction.")
		}
	}
	r.nameBranches()
	return r.undoLater(ctx)
}
