package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// move is the state of a run's cutover from commands to events. docs/commands-and-events.md has the five steps.
type move struct {
	from     variant.Variant // empty if the run has none
	steps    [5]Step
	before   map[string]int64 // what the command variant has granted to each user whom it paid twice
	reported int64            // the users that step 2 found paid twice
}

// A part is a piece of the cutover. Faults come between the parts, and so meet old and new replicas side by side.
type part func(r *run, ctx context.Context, b blow) error

// withCutover spreads the parts over the middle of a schedule, so that faults also come before and after.
func withCutover(blows []blow, from variant.Variant) []blow {
	parts := slices.Concat(
		restarts(1, bonuses, from),
		[]part{cutOver},
		restarts(3, registrations, from),
		[]part{announce, sendLateCommands},
		restarts(5, registrations, ""),
		restarts(5, bonuses, ""),
		[]part{sendLateCommands},
	)

	count := len(blows)
	for i, p := range slices.Backward(parts) {
		at := count/4 + i*count*2/3/len(parts)
		blows = slices.Insert(blows, at, blow{part: p, length: blows[at].length})
	}
	return slices.Insert(blows, 0, blow{part: loseCommands})
}

// loseCommands drops a quarter of the first users' commands for good, so that step 4 has users to make good.
func loseCommands(r *run, ctx context.Context, b blow) error {
	order := func(o process.Order) (err error) {
		for _, name := range registrations {
			err = errors.Join(err, r.Order(name, o))
		}
		return err
	}
	if err := order(process.Order{Arm: process.Lose, Skip: slices.Repeat([]int{3}, usersPerFault)}); err != nil {
		return err
	}

	b.admit()
	err := stack.Until(ctx, "the first commands were sent", func() (bool, error) {
		for i := range b.users {
			if r.users[i].id.Load() == nil {
				return false, nil
			}
		}
		unsent, err := r.Unsent(ctx)
		return unsent == 0, err
	})
	return errors.Join(err, order(process.Order{Disarm: process.Lose})) // nothing would make a lost event good
}

// restarts kills each replica while it starts with the step's flags, and then starts it again.
func restarts(step int, replicas []string, from variant.Variant) (parts []part) {
	for _, name := range replicas {
		parts = append(parts, func(r *run, ctx context.Context, b blow) error {
			// Once one replica has moved the database, another can come back from a kill only with the new flags.
			for _, replica := range replicas {
				r.deployed[replica] = []func(*process.Spec){stack.OnEvents(from)}
			}
			b.admit()
			if err := r.restartWithKill(ctx, step, name, b.length/4); err != nil {
				return r.move.note(step, err)
			}
			if step == 1 && name == replicas[len(replicas)-1] {
				return r.move.note(step, r.noteDoubleGrants(ctx))
			}
			return r.move.note(step, nil)
		})
	}
	return parts
}

// restartWithKill kills a replica that has not started in time, and starts it once more.
func (r *run) restartWithKill(ctx context.Context, step int, name string, killAfter time.Duration) error {
	r.Stop(name)
	soon, cancel := context.WithTimeout(ctx, killAfter)
	defer cancel()
	err := r.restart(soon, name)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}

	r.move.steps[step-1].Killed++
	return r.restart(ctx, name)
}

// cutOver kills step 2 half done: the fence is up, and the table is not yet filled.
func cutOver(r *run, ctx context.Context, b blow) error {
	b.admit()
	db, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}

	// The step must enter this user, so it waits for as long as this transaction is open.
	obstacle, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = obstacle.Rollback() }()
	err = postgres.Exec(ctx, obstacle, `
		INSERT INTO users_who_received_bonus SELECT user_id FROM account_events e
		WHERE NOT EXISTS (SELECT FROM users_who_received_bonus WHERE user_id = e.user_id)
		LIMIT 1 ON CONFLICT DO NOTHING`)
	if err != nil {
		return err
	}

	first := make(chan error, 1)
	go func() {
		_, err := r.Cutover(ctx, false)
		first <- err
	}()
	err = stack.Until(ctx, "the cutover began", func() (bool, error) {
		begun, err := postgres.One[bool](ctx, db, `SELECT EXISTS (SELECT FROM cutover_begun)`)
		return begun || len(first) > 0, err
	})
	r.Kill(stack.Bonus)
	if err := errors.Join(err, obstacle.Rollback()); err != nil {
		return err
	}

	return r.runAgain(ctx, 2, stack.Bonus, <-first, func() error {
		users, err := r.Cutover(ctx, false)
		r.move.reported = users.PaidTwice
		return err
	})
}

// announce kills step 4 after its first page of users. The rate keeps it from finishing sooner.
func announce(r *run, ctx context.Context, b blow) error {
	b.admit()
	_, first := r.Announce(ctx, max(1, len(r.users)/10), func(_, _ int64) { r.Kill(stack.Registration) })
	r.Kill(stack.Registration)
	return r.runAgain(ctx, 4, stack.Registration, first, func() error {
		_, err := r.Announce(ctx, 0, nil)
		return err
	})
}

// runAgain starts the replica that was killed under a step, and repeats the step.
func (r *run) runAgain(ctx context.Context, step int, killed string, first error, again func() error) error {
	if _, refused := errors.AsType[*problem.Problem](first); first != nil && !refused {
		r.move.steps[step-1].Killed++
	}
	if err := r.restart(ctx, killed); err != nil {
		return r.move.note(step, err)
	}
	return r.move.note(step, again())
}

// sendLateCommands sends commands of the first users again, lost or not: as they were, and under new ids.
func sendLateCommands(r *run, ctx context.Context, b blow) error {
	b.admit()
	for i := range min(20, len(r.users)) {
		user := r.users[i].id.Load()
		if user == nil {
			continue
		}
		command, err := r.Sent(ctx, *user)
		if err != nil {
			return err
		}
		if i%2 == 1 {
			command.ID = events.NewID()
		}
		if err := r.Send(command); err != nil {
			return err
		}
		if command.Type == events.BonusGrantType {
			r.fired["late-command"]++
		}
	}
	return nil
}
