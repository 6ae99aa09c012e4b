package explore

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// lookFurther is how many schedules are played after one has failed, in the hope of a shorter story.
	lookFurther = 60
	// worthADatabase is how many schedules pay for the time that it takes to copy one.
	worthADatabase = 40
	// worthItsPrograms is how many pay for starting a Program's processes on it too.
	worthItsPrograms = 150
)

// playLevel plays schedules on several databases, and returns those that it has played, which are the first ones.
// Their branches go into the plan. Unless time runs out, the result does not depend on which database was faster.
func (s *search) playLevel(ctx context.Context, p *plan, schedules []schedule, before int) ([]*played, error) {
	l := &level{
		search:    s,
		plan:      p,
		schedules: schedules,
		before:    before,
		done:      make([]*played, len(schedules)),
		end:       len(schedules),
	}
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range s.workersFor(len(schedules)) {
		workers.Go(func() error { return l.work(ctx, worker) })
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	return l.done[:min(l.next, l.end)], nil
}

func (s *search) workersFor(schedules int) int {
	worth := worthADatabase
	if s.keepsPrograms() {
		worth = worthItsPrograms
	}
	return min(s.Bounds.Databases, 1+schedules/worth)
}

// level is the schedules that have the same number of faults, while workers share them out.
type level struct {
	search    *search
	schedules []schedule
	before    int // how many were played on earlier levels

	mu      sync.Mutex
	plan    *plan
	done    []*played
	planned int // the first whose branches the plan lacks
	next    int // the first that no worker has taken
	end     int // the first that is not to be played
}

// work plays one schedule after another, on the worker's own database.
func (l *level) work(ctx context.Context, worker int) error {
	for {
		i, ok := l.take()
		if !ok {
			return nil
		}
		db, err := l.search.database(ctx, worker)
		if err != nil {
			return err
		}
		p, err := l.search.play(ctx, db, l.schedules[i], manner{})
		if err != nil {
			return err
		}
		l.record(i, p)
	}
}

// take returns the index of the next schedule, unless none is left or the time has run out.
func (l *level) take() (i int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.next >= l.end || time.Now().After(l.search.deadline) || l.search.obstructedBy() != nil {
		return 0, false
	}
	i = l.next
	l.next++
	if l.search.Progress != nil && (i%50 == 0 || l.search.Program != nil) {
		l.search.Progress(l.before + i)
	}
	return i, true
}

// record keeps what came of a schedule, and ends the level early if that was a failure.
func (l *level) record(i int, p played) {
	l.mu.Lock()
	defer l.mu.Unlock()

	switch {
	case p.hung || p.unrepeatable != "":
		l.end = min(l.end, i+1)
	case p.failed():
		l.end = min(l.end, i+1+lookFurther)
	}
	l.done[i] = &p

	for l.planned < len(l.done) && l.done[l.planned] != nil {
		next := l.done[l.planned]
		l.planned++
		if !next.failed() && next.unrepeatable == "" {
			l.plan.add(next.outcome)
			*next = played{outcome: outcome{missed: next.missed}} // the rest is not needed
		}
	}
}
