package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/text"
)

// A search plays every schedule with no fault, then with one, then with two. Each
// that it plays shows where the next ones can branch off. None is played twice.

// played is a schedule with its outcome.
type played struct {
	schedule
	outcome
}

const unrepeatableAdvice = "Does it depend on the time, on chance, on goroutines, or on memory that is not made by the function that builds it?"

func (s *search) search(ctx context.Context) (Result, error) {
	first, err := s.play(ctx, s.databases[0], schedule{}, 0)
	if err != nil || first.failed() || first.unrepeatable != "" {
		return s.conclude(ctx, first, 1, err)
	}
	// Playing it again shows at once if the handler remembers, or leaves things to chance.
	levels, schedules := map[int][]schedule{0: {{known: first.turns}}}, 0
	for faults := 0; faults <= s.Bounds.Faults && len(levels) > 0; faults++ {
		level := levels[faults]
		delete(levels, faults)
		done, err := s.playLevel(ctx, level[:min(len(level), s.Bounds.Schedules-schedules)], schedules)
		schedules += len(done)
		for _, p := range done {
			if p.missed {
				schedules--
				s.note("Some schedules are left out. In them two statements wait for one lock, and PostgreSQL kept giving it to the other one.")
			}
		}
		if worst, found := shortest(done); err != nil || found {
			return s.conclude(ctx, worst, schedules, err)
		}
		if len(done) < len(level) {
			result := s.result(Stopped, schedules)
			result.Diagnosis = fmt.Sprintf("The budget ran out among the schedules with %s. None that was played failed, but that proves nothing about the rest. "+
				"Raise Bounds.Time (%s) or Bounds.Schedules (%d), or lower Bounds.Faults.", text.Count(faults, "fault"), s.Bounds.Time, s.Bounds.Schedules)
			return result, nil
		}
		for _, p := range done {
			for _, branch := range p.branches {
				levels[len(branch.faults)] = append(levels[len(branch.faults)], branch)
			}
		}
	}
	result := s.result(Held, schedules)
	if s.Bounds.varies(Switch) && len(s.Messages) > 0 {
		last, err := s.playRounds(ctx, parallelRounds)
		if err != nil || last.failed() {
			return s.conclude(ctx, last, schedules, err)
		}
		result.ParallelRounds = parallelRounds
	}
	return result, nil
}

const (
	// lookFurther is how many schedules are played after one has failed, in the hope of a shorter story.
	lookFurther = 60
	// worthADatabase is how many schedules pay for the time that it takes to copy one.
	worthADatabase = 150
)

// playLevel plays schedules on several databases, and returns those that it has played, which are the first ones.
// Unless time runs out, the result does not depend on which database was faster.
func (s *search) playLevel(ctx context.Context, level []schedule, before int) ([]played, error) {
	done := make([]played, len(level))
	var mu sync.Mutex
	next, end, branches := 0, len(level), 0
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range min(s.Bounds.Databases, 1+len(level)/worthADatabase) {
		workers.Go(func() (err error) {
			for {
				mu.Lock()
				i := next
				if i >= end || time.Now().After(s.deadline) {
					mu.Unlock()
					return nil
				}
				next++
				if s.Progress != nil && i%50 == 0 {
					s.Progress(before + i)
				}
				mu.Unlock()
				if s.databases[worker] == nil {
					if s.databases[worker], err = s.template.Copy(ctx); err != nil {
						return err
					}
				}
				p, err := s.play(ctx, s.databases[worker], level[i], 0)
				if err != nil {
					return err
				}
				mu.Lock()
				switch {
				case p.hung || p.unrepeatable != "":
					end = min(end, i+1)
				case p.failed():
					end = min(end, i+1+lookFurther)
				default: // only the branches are needed, and only as many as the budget could pay for
					p = played{outcome: outcome{branches: p.branches, missed: p.missed}}
					if branches > 2*s.Bounds.Schedules {
						p.branches = nil
					}
					branches += len(p.branches)
				}
				done[i] = p
				mu.Unlock()
			}
		})
	}
	err := workers.Wait()
	return done[:min(next, end)], err
}

// shortest picks the failure that is easiest to follow: with the fewest broken connections, and then the fewest steps.
func shortest(done []played) (played, bool) {
	failures := slices.DeleteFunc(slices.Clone(done), func(p played) bool { return !p.failed() })
	if len(failures) == 0 {
		i := slices.IndexFunc(done, func(p played) bool { return p.unrepeatable != "" })
		if i < 0 {
			return played{}, false
		}
		return done[i], true
	}
	broken := func(p played) int {
		return len(slices.DeleteFunc(slices.Clone(p.faults), func(f Fault) bool { return f != Error && f != LostReply }))
	}
	return slices.MinFunc(failures, func(a, b played) int {
		return cmp.Or(cmp.Compare(broken(a), broken(b)), cmp.Compare(len(a.story), len(b.story)))
	}), true
}

// playRounds plays the parallel schedule until it fails.
func (s *search) playRounds(ctx context.Context, rounds int) (last played, err error) {
	for round := 0; round < rounds && err == nil && !last.failed(); round++ {
		last, err = s.play(ctx, s.databases[0], schedule{parallel: true}, round)
	}
	return last, err
}

// conclude reports a schedule that failed or could not be repeated. It first checks that the token brings the failure back.
func (s *search) conclude(ctx context.Context, p played, schedules int, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	if p.unrepeatable != "" {
		return s.unrepeatable(p.unrepeatable, schedules), nil
	}
	result := s.tell(p, schedules)
	switch {
	case p.parallel:
		s.note("This happened in a round in which the consumers ran their statements at the very same moment. The token tries that again, but cannot force it.")
	case !p.hung:
		again, err := s.play(ctx, s.databases[0], p.schedule, 0)
		if err != nil {
			return Result{}, err
		}
		if !again.failed() && p.raced {
			s.note("Here PostgreSQL chose between two waiting statements, so the token may lead to another story.")
		} else if !again.failed() {
			s.note("Played again, this schedule did not fail, so the handler is not repeatable. " + unrepeatableAdvice)
		}
	}
	return result, nil
}

func (s *search) unrepeatable(how string, schedules int) Result {
	result := s.result(Stopped, schedules)
	result.Diagnosis = "The handler is not repeatable, so it cannot be searched: " + how + ".\n" + unrepeatableAdvice
	return result
}

func (s *search) replay(ctx context.Context, token string) (Result, error) {
	asked, err := parseToken(token)
	if err != nil {
		return Result{}, err
	}
	var p played
	if asked.parallel {
		p, err = s.playRounds(ctx, 10*parallelRounds)
	} else {
		p, err = s.play(ctx, s.databases[0], asked, 0)
	}
	if p.missed {
		p.unrepeatable = "PostgreSQL keeps giving a lock to another waiting statement"
	}
	if err == nil && p.unrepeatable != "" {
		err = errors.New("the schedule " + asked.token() + " does not fit: " + p.unrepeatable + "; the handler or its messages have changed, so search again")
	}
	if err != nil {
		return Result{}, err
	}
	result := s.tell(p, 1)
	result.Bounds = "this schedule alone"
	return result, nil
}
