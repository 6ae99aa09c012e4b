package explore

import (
	"context"
	"slices"
)

// A search switches between statements, so it cannot see two statements race with
// each other. It therefore ends with some rounds in which nobody takes turns.

const parallelRounds = 30

// playInParallel lets every consumer take its next step at the same moment.
// Each message goes to all of them, if it may be repeated.
func (r *run) playInParallel(ctx context.Context) error {
	defer r.stopProcesses()

	for r.diagnosis == nil {
		switch {
		case r.any(consumer.hasJob):
			r.stepAll()
		case len(r.queue) > 0:
			r.handOutToAll()
		default:
			return nil
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) stepAll() {
	for i, c := range slices.Backward(r.consumers) {
		if c.canMove() {
			r.current = i
			r.release("")
		}
	}
}

// handOutToAll gives A the first job, and each of the others a repeat of it, or else the next job.
func (r *run) handOutToAll() {
	first := r.queue[0]
	firstTry := first.again == "" // one that has failed gets its next try alone
	repeatAction, mayRepeat := r.search.Bounds.repeatInRound(r.round)

	if !first.mayRenew() {
		repeatAction = repeat
		mayRepeat = r.search.Bounds.admit([]Fault{Switch, Repeat})
	}

	r.current = 0
	r.take(0)
	for i := 1; i < len(r.consumers) && firstTry; i++ {
		r.current = i
		switch {
		case first.kind == inputJob && mayRepeat:
			r.begin(r.repeatOf(newMove(i, repeatAction, first.number)), repeatAction.fault())
		case len(r.queue) > 0:
			r.take(0)
		}
	}
	r.current = 0
}

// repeatInRound alternates between the two kinds of repeat, as far as the bounds admit them.
func (b Bounds) repeatInRound(round int) (a action, admitted bool) {
	sameID := b.admit([]Fault{Switch, Repeat})
	newID := b.admit([]Fault{Switch, NewID})
	if newID && (round%2 == 0 || !sameID) {
		return repeatNewID, true
	}
	return repeat, sameID
}
