package explore

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// learn plays the undisturbed schedule twice before a search. That shows at once if the subject remembers
// or leaves its steps to chance, and which of its values differ from run to run.
// If it is not repeatable, learn says how.
func (s *search) learn(ctx context.Context) (unrepeatable string, err error) {
	db := s.databases[0]
	if s.Rule.isDefault() {
		s.usual, err = s.newDefaultRule(ctx, db)
		if err != nil {
			return "", err
		}
	}

	first := s.newRun(db, schedule{}, manner{})
	one, err := first.sample(ctx)
	if err != nil {
		return "", err
	}
	if err := s.checkFirstRun(ctx, first); err != nil {
		return "", err
	}
	if first.diagnosis != nil { // the search's first schedule tells why
		return "", nil
	}

	s.noise.awaitNextSecond(one.values)
	second := s.newRun(db, schedule{known: first.turns}, manner{})
	other, err := second.sample(ctx)
	if err != nil || second.unrepeatable != "" {
		return second.unrepeatable, err
	}
	s.noise.learn(one.values, other.values)

	if s.usual == nil {
		return "", nil
	}
	return s.usual.learn(ctx, s, one.ending, other.ending)
}

// sample is what an undisturbed run has left.
type sample struct {
	values valuesByColumn
	ending rawEnding // for the default rule
}

func (r *run) sample(ctx context.Context) (sample, error) {
	if err := r.playOut(ctx); err != nil {
		return sample{}, err
	}
	state, err := r.storeOutside(ctx)
	if err != nil {
		return sample{}, err
	}
	r.search.noteUndelivered(state.Published)

	if err := r.search.lookForStrangers(ctx, r.db); err != nil {
		return sample{}, err
	}
	var found sample
	found.values, err = r.readValues(ctx)
	if err != nil || r.search.usual == nil {
		return found, err
	}
	found.ending, err = r.search.usual.read(ctx, r)
	return found, err
}

func (s *search) checkFirstRun(ctx context.Context, r *run) error {
	acts := func(step Step) bool { return step.tx != nil || step.lasting }
	switch {
	case slices.ContainsFunc(r.story, acts):
	case r.ifUntouched != nil:
		return r.ifUntouched
	case r.diagnosis == nil:
		s.loseSight("With no fault at all, the subject sends no statement, publishes nothing and calls nobody. " +
			"Does it use the database that its Process has, and do the messages concern it?")
	}
	if failed := slices.IndexFunc(r.story, r.isHalfDone); failed >= 0 && s.usual != nil && r.diagnosis == nil {
		says := "With no fault at all, a try commits something and then fails: " + r.story[failed].Result + "\n" +
			"So the default rule cannot tell how things should end. Mend that, or write a rule."
		s.obstruct(diagnosed(HalfDone, says).withDetail(r.story[failed].Result))
	}
	return s.lookForNewTables(ctx, r)
}

// errObstructed ends a search at once. Its obstacle says why.
var errObstructed = errors.New("obstructed")

func (s *search) lookForNewTables(ctx context.Context, r *run) error {
	made, err := r.db.NewTables(ctx)
	if err != nil || len(made) == 0 {
		return err
	}
	var statements []string
	for _, step := range r.story {
		if step.ran() && commandOf(step) == "CREATE" && !slices.Contains(statements, step.Text) {
			statements = append(statements, step.Text)
		}
	}
	says := "The handler creates " + made[0] + ", which would outlast each schedule. Create it in Subject.Migrate."
	s.obstruct(diagnosed(CreatesTable, says).withDetail(strings.Join(statements, "\n;")))
	return errObstructed
}

// isHalfDone says that a step is the error of a message or a request that has left some changes.
func (r *run) isHalfDone(end Step) bool {
	if end.Kind != "error" || end.input == 0 {
		return false
	}
	for i, s := range r.story {
		if s.try == end.try && commitOf(r.story, i) >= 0 {
			return true
		}
	}
	return false
}
