package explore

import (
	"context"
	"slices"
)

// A search switches between statements, so it cannot see two statements race with
// each other. It therefore ends with some rounds in which nobody takes turns.

const parallelRounds = 30

// playInParallel lets every consumer take its next step at the same moment. Each message goes to all of them, if it may be repeated.
func (r *run) playInParallel(ctx context.Context, round int) error {
	defer r.stopProcesses()
	bounds := r.search.Bounds
	sameID, newID := bounds.admit([]Fault{Switch, Repeat}), bounds.admit([]Fault{Switch, NewID})
	newID = newID && (round%2 == 0 || !sameID)
	for r.diagnosis == "" && (len(r.queue) > 0 || r.any(func(c consumer) bool { return c.job != nil })) {
		if r.any(func(c consumer) bool { return c.job != nil }) {
			for i, c := range slices.Backward(r.consumers) {
				if c.job != nil && !c.running {
					r.make(move{consumer: int8(i), action: goOn})
				}
			}
		} else {
			first := r.queue[0]
			repeats := first.kind == deliveryJob && first.again == "" && (newID || sameID)
			for i := range r.consumers {
				switch {
				case i > 0 && repeats:
					r.make(move{int8(i), either(newID, repeatNewID, repeat), int8(first.number)})
				case len(r.queue) > 0 && (i == 0 || first.again == ""): // one that has failed gets its next try alone
					r.make(move{consumer: int8(i), action: take})
				}
			}
			r.current = 0
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}
