package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/text"
)

// A search plays every schedule with no fault, then with one, then with two. Each
// that it plays shows where the next ones can branch off. None is played twice.

func (s *search) unrepeatableAdvice() string {
	if s.Program != nil {
		return "Does it depend on the time, on chance, on its threads, or on something outside the database?"
	}
	return "Does it depend on the time, on chance, on goroutines, " +
		"or on memory that is not made by the function that builds it?"
}

func (s *search) search(ctx context.Context) (Result, error) {
	plan := s.newPlan()
	plan.levels[0] = []schedule{{}}
	schedules := 0
	for faults := 0; faults <= s.Bounds.Faults && len(plan.levels) > 0; faults++ {
		level := plan.levels[faults]
		delete(plan.levels, faults)

		affordable := min(len(level), s.Bounds.Schedules-schedules)
		done, err := s.playLevel(ctx, plan, level[:affordable], schedules)
		if err != nil {
			return Result{}, err
		}
		schedules += s.countPlayed(done)
		if failure, found := shortest(done); found {
			return s.conclude(ctx, failure, schedules)
		}
		if len(done) < len(level) {
			return s.outOfBudget(faults, schedules), nil
		}
		if plan.remembers && plan.skipped {
			s.remembers = true
			return Result{}, errStartOver
		}
	}
	return s.endInParallel(ctx, schedules)
}

// countPlayed leaves out the schedules that were missed, and notes that there are some.
func (s *search) countPlayed(done []*played) int {
	count := 0
	for _, p := range done {
		if !p.missed {
			count++
		}
	}
	if count < len(done) {
		s.note("Some schedules are left out. In them two statements wait for one lock, " +
			"and PostgreSQL kept giving it to the other one.")
	}
	return count
}

func (s *search) outOfBudget(faults, schedules int) Result {
	budget := fmt.Sprintf("Bounds.Schedules (%d)", s.Bounds.Schedules)
	if time.Now().After(s.deadline) {
		budget = fmt.Sprintf("Bounds.Time (%s)", s.Bounds.Time)
	}
	says := fmt.Sprintf("The budget ran out among the schedules with %s. "+
		"None that was played failed, but that proves nothing about the rest. "+
		"Raise %s, or lower Bounds.Faults.", text.Count(faults, "fault"), budget)
	return s.result(Stopped, schedules).with(diagnosed(OutOfBudget, says))
}

// endInParallel ends a search in which every schedule has held.
func (s *search) endInParallel(ctx context.Context, schedules int) (Result, error) {
	result := s.result(Held, schedules)
	if !s.Bounds.varies(Switch) || len(s.inputs()) == 0 {
		return result, nil
	}

	last, err := s.playRounds(ctx, parallelRounds)
	if err != nil {
		return Result{}, err
	}
	if last.failed() {
		return s.conclude(ctx, last, schedules)
	}
	result.ParallelRounds = parallelRounds
	return result, nil
}

// shortest picks the failure that is easiest to follow: with the fewest broken connections,
// and then the fewest steps. If none has failed, it picks a schedule that could not be repeated.
func shortest(done []*played) (played, bool) {
	failures := slices.DeleteFunc(slices.Clone(done), func(p *played) bool { return !p.failed() })
	if len(failures) > 0 {
		return *slices.MinFunc(failures, func(a, b *played) int {
			return cmp.Or(
				cmp.Compare(a.brokenConnections(), b.brokenConnections()),
				cmp.Compare(len(a.story), len(b.story)),
			)
		}), true
	}

	for _, p := range done {
		if p.unrepeatable != "" {
			return *p, true
		}
	}
	return played{}, false
}

func (s schedule) brokenConnections() int {
	count := 0
	for _, f := range s.faults {
		if f == Error || f == LostReply {
			count++
		}
	}
	return count
}

// playRounds plays the parallel schedule until it fails.
func (s *search) playRounds(ctx context.Context, rounds int) (last played, err error) {
	for round := range rounds {
		last, err = s.play(ctx, s.databases[0], schedule{parallel: true}, manner{round: round})
		if err != nil || last.failed() {
			return last, err
		}
	}
	return last, nil
}

// conclude reports a schedule that failed or could not be repeated.
// It first checks that the token brings the failure back.
func (s *search) conclude(ctx context.Context, p played, schedules int) (Result, error) {
	if p.unrepeatable != "" {
		return s.unrepeatable(p.unrepeatable, schedules)
	}
	if p.hung {
		return s.tell(p, schedules), nil
	}
	if s.usual != nil && p.diagnosis == nil {
		how, err := s.usual.checkItself(ctx, s)
		if err != nil {
			return Result{}, err
		}
		if how != "" {
			return s.unrepeatable(how, schedules)
		}
	}
	if p.parallel {
		s.note("This happened in a round in which the consumers ran their statements at the very same moment. " +
			"The token tries that again, but cannot force it.")
		return s.tell(p, schedules), nil
	}

	again, err := s.play(ctx, s.databases[0], p.schedule, manner{telling: true, fresh: true})
	switch {
	case err != nil:
		return Result{}, err
	case again.failed():
		return s.tell(again, schedules), nil
	case p.raced:
		s.note("Here PostgreSQL chose between two waiting statements, so the token may lead to another story.")
	case s.keepsPrograms():
		return Result{}, s.startOverFresh()
	default:
		s.note("Played again, this schedule did not fail, so the handler is not repeatable. " + s.unrepeatableAdvice())
	}
	return s.tell(p, schedules), nil
}

func (s *search) unrepeatable(how string, schedules int) (Result, error) {
	if s.keepsPrograms() {
		return Result{}, s.startOverFresh()
	}
	says := "The handler is not repeatable, so it cannot be searched: " + how + ".\n" + s.unrepeatableAdvice()
	return s.result(Stopped, schedules).with(diagnosed(NotRepeatable, says)), nil
}

func (s *search) keepsPrograms() bool { return s.Program != nil && !s.fresh }

func (s *search) startOverFresh() error {
	s.fresh = true
	s.programRemembers = true
	s.note("A process that was kept for the next schedule behaved differently there. " +
		"So each schedule has fresh processes, which is much slower.")
	return errStartOver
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
		p, err = s.play(ctx, s.databases[0], asked, manner{telling: true})
	}
	if err != nil {
		return Result{}, err
	}
	if p.missed {
		p.unrepeatable = "PostgreSQL keeps giving a lock to another waiting statement"
	}
	if p.unrepeatable != "" {
		return Result{}, fmt.Errorf(
			"the schedule %s does not fit: %s; the handler or its messages have changed, so search again",
			asked.token(), p.unrepeatable)
	}

	result := s.tell(p, 1)
	result.Bounds = "this schedule alone"
	return result, nil
}
