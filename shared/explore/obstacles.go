package explore

import (
	"context"

	"example.com/bonuslab/shared/text"
)

// An obstacle is something that a subject does out of the explorer's reach. A search that meets one is stopped.

// obstruct keeps the first.
func (s *search) obstruct(why *diagnosis) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.obstacle == nil {
		s.obstacle = why
	}
}

func (s *search) loseSight(how string) { s.obstruct(diagnosed(OutOfSight, how)) }

func (s *search) obstructedBy() *diagnosis {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.obstacle
}

func (s *search) refuse(feature string) {
	s.loseSight("The subject uses " + feature + ", which the explorer does not support. Leave that out for this search.")
}

func (s *search) lateWork(step Step) string {
	if s.Program != nil {
		return "The program uses the database while it has no request: " + text.Short(oneLine(step.Text), 120) + "\n" +
			"The explorer cannot tell when such work is due. Switch off its workers, and finish the work before the answer."
	}
	return "A goroutine went on working" + step.at() + " after the handler had returned. " +
		"The explorer refused that step: finish the work before you return."
}

// unlessObstructed takes a verdict back.
func (s *search) unlessObstructed(ctx context.Context, result Result) (Result, error) {
	for _, db := range s.databases {
		if db == nil {
			continue
		}
		if err := s.lookForStrangers(ctx, db); err != nil {
			return Result{}, err
		}
	}
	obstacle := s.obstructedBy()
	if obstacle == nil {
		return result, nil
	}
	return s.result(Stopped, result.Schedules).with(obstacle), nil
}
