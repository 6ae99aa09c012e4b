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
	worthADatabase = 150
)

// playLevel plays schedules on several databases, and returns those that it has played, which are the first ones.
// Unless time runs out, the result does not depend on which database was faster.
func (s *search) playLevel(ctx context.Context, schedules []schedule, before int) ([]played, error) {
	l := &level{
		search:    s,
		schedules: schedules,
		before:    before,
		done:      make([]played, len(schedules)),
		end:       len(schedules),
	}
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range min(s.Bounds.Databases, 1+len(schedules)/worthADatabase) {
		workers.Go(func() error { return l.work(ctx, worker) })
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	return l.done[:min(l.next, l.end)], nil
}

// level is the schedules that have the same number of faults, while workers share them out.
type level struct {
	search    *search
	schedules []schedule
	before    int // how many were played on earlier levels

	mu       sync.Mutex
	done     []played
	next     int // the first that no worker has taken
	end      int // the first that is not to be played
	branches int // kept in done
}

// work plays one schedule after another, on the worker's own database.
func (l *level) work(ctx context.Context, worker int) error {
	s := l.search
	for {
		i, ok := l.take()
		if !ok {
			return nil
		}
		if s.databases[worker] == nil {
			db, err := s.template.Copy(ctx)
			if err != nil {
				return err
			}
			s.databases[worker] = db
		}

		p, err := s.play(ctx, s.databases[worker], l.schedules[i], 0)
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

	if l.next >= l.end || time.Now().After(l.search.deadline) {
		return 0, false
	}
	i = l.next
	l.next++
	if l.search.Progress != nil && i%50 == 0 {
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
	default: // only the branches are needed, and only as many as the budget could pay for
		p = played{outcome: outcome{branches: p.branches, missed: p.missed}}
		if l.branches > 2*l.search.Bounds.Schedules {
			p.branches = nil
		}
		l.branches += len(p.branches)
	}
	l.done[i] = p
}
