package check

import (
	"context"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// Why an answer cannot be searched.
const (
	remembers = "The explorer cannot search your code, " +
		"which acts differently each time that it gets the same messages. " +
		"It seems to remember something outside the database, such as in a variable, which a crash loses."
	blocks = "The explorer cannot search your code, " +
		"in which one consumer waits for another outside the database, such as on a mutex. " +
		"Real consumers are separate processes, and share no mutex."
	createsTable = "The explorer cannot search your code, which creates a table. " +
		"The tables that the task names are enough."
	tooSlow = "The explorer ran out of time. " +
		"If your code sleeps, take that out: the explorer makes the races for you."
)

// search runs one of the searches in a child process. If that fails, a second
// child plays the failing schedule alone, which gives the prints of that one story.
func (r *run) search(ctx context.Context, index int) (finding, error) {
	first, err := r.runChild(ctx, job{Search: index})
	if err != nil {
		return finding{}, err
	}

	result := first.Result
	found := finding{prints: first.prints, schedules: result.Schedules}
	unsearchable := func(why string) (finding, error) {
		return finding{problem: why, unsearchable: true}, nil
	}
	switch {
	case first.exited != "":
		found.problem = r.Source.explainExit(first.exited, first.prints)
		return found, nil
	case strings.HasPrefix(first.Error, "the handler creates"):
		return unsearchable(createsTable)
	case first.Error != "":
		found.problem = strings.TrimPrefix(first.Error, "migrate: ")
		return found, nil
	case result.Holds:
		return found, nil
	case strings.HasPrefix(result.Diagnosis, "The budget ran out"):
		return unsearchable(tooSlow)
	case result.Verdict == explore.Stopped:
		return unsearchable(remembers)
	case hangs.MatchString(result.Diagnosis) && hasTwoConsumers(result.Story):
		return unsearchable(blocks)
	}

	if result.Schedules > 1 || len(first.prints) > 0 {
		second, err := r.runChild(ctx, job{Search: index, Token: result.Token})
		switch {
		case err != nil:
			return finding{}, err
		case second.Result.Verdict == explore.Failed:
			result = second.Result
			found.prints = second.prints
		case hasTwoConsumers(result.Story): // PostgreSQL decides some races, and may now have decided otherwise
			found.prints = nil
		default: // it took what earlier schedules had left in memory
			return unsearchable(remembers)
		}
	}

	found.problem, found.story = r.Source.explain(result)
	if triedForEver.MatchString(result.Diagnosis) || len(found.story) < len(result.Story) {
		found.prints = distinct(found.prints) // the story has only the first of many tries
	}
	return found, nil
}

func hasTwoConsumers(story []explore.Step) bool {
	return slices.ContainsFunc(story, func(s explore.Step) bool { return s.Consumer != story[0].Consumer })
}
