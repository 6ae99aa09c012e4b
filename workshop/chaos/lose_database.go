package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/stack"
)

// fallBack puts the backup in its database's place, under the running services, and waits for them to recover.
// It has fired if the backup lacked something.
func fallBack(r *run, ctx context.Context, _ string, b blow) (bool, error) {
	kept := *r.backup
	r.backup = nil
	next, err := kept.open(ctx)
	if err != nil {
		return false, err
	}
	r.past.oldestBackup = max(r.past.oldestBackup, time.Since(kept.taken))

	if kept.database == stack.BusDatabase {
		return r.loseBus(ctx, b, kept.busHeads, func() error {
			defer r.cutOff(stack.BusDatabase)()
			return next.takeOver(ctx)
		})
	}
	return r.loseDatabase(ctx, b, kept.database, next)
}

func (r *run) loseDatabase(ctx context.Context, b blow, database string, next successor) (bool, error) {
	if err := r.readOperations(ctx); err != nil { // they may go with the database
		return false, err
	}
	remains, err := readContents(ctx, database, next.url)
	if err != nil {
		return false, err
	}

	b.admit()
	wait.Pause(ctx, b.delay, nil)
	began := time.Now()
	had, err := r.replace(ctx, database, next)
	if err != nil {
		return false, err
	}
	gone := had.without(remains)
	r.past.noteGone(database, gone)

	if database == stack.Registration {
		err = r.awaitRecovery(ctx, database, began, func() (bool, error) { return r.hasListedLostUsers(ctx) })
		return len(gone.users) > 0, err
	}
	err = r.awaitRecovery(ctx, database, began, func() (bool, error) { return r.hasAccounts(ctx, gone.users) })
	if err != nil {
		return false, err
	}
	return len(gone.users)+len(gone.spends) > 0, r.repeatSpends(ctx, gone.spends)
}

// replace returns what the database held at its end.
func (r *run) replace(ctx context.Context, database string, next successor) (contents, error) {
	mend := r.cutOff(database)
	defer mend()

	old := r.hosts[database]
	if err := old.endSessions(ctx, r.DatabaseName(database)); err != nil {
		return contents{}, err
	}
	had, err := readContents(ctx, database, old.URL(r.DatabaseName(database)))
	if err != nil {
		return contents{}, err
	}
	return had, next.takeOver(ctx)
}

// awaitRecovery keeps two losses apart. If the recovery does not come, the run goes on, so that the checker
// can name what is missing.
func (r *run) awaitRecovery(ctx context.Context, database string, began time.Time, isDone func() (bool, error)) error {
	if err := stack.Until(ctx, database+" had recovered", isDone); err != nil {
		r.past.failures = append(r.past.failures, err.Error())
	}
	r.past.losses = append(r.past.losses, loss{database: database, began: began, ended: time.Now()})
	return context.Cause(ctx)
}

func (r *run) hasListedLostUsers(ctx context.Context) (bool, error) {
	if err := r.past.bus.read(ctx, r.Bus); err != nil {
		return false, err
	}
	db, err := r.DB(ctx, stack.Registration)
	if err != nil {
		return false, err
	}
	return postgres.One[bool](ctx, db, `
		SELECT (SELECT count(*) FROM outbox_lost WHERE for_good) >= $1 AND operation IS NULL FROM service_recovery`,
		len(r.past.knownOnlyToOthers()))
}

// hasAccounts is false while bonus is closed, too.
func (r *run) hasAccounts(ctx context.Context, users []string) (bool, error) {
	if err := r.refusalOf(ctx, stack.Bonus); err != nil {
		return false, err
	}
	db, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return false, err
	}
	return postgres.One[bool](ctx, db,
		`SELECT count(*) = $2 FROM balances WHERE user_id = ANY ($1::uuid[])`, postgres.List(users), len(users))
}

// refusalOf is nil if a replica is open.
func (r *run) refusalOf(ctx context.Context, replica string) error {
	_, err := web.Get[map[string]string](ctx, r.Client(replica), "/readyz")
	return err
}

// repeatSpends sends some of the spends that came back once more, as a client does that has missed the answer.
func (r *run) repeatSpends(ctx context.Context, gone []spend) error {
	if err := r.readBus(ctx); err != nil {
		return err
	}
	back := slices.DeleteFunc(slices.Clone(gone), func(s spend) bool { return !r.past.bus.sawSpend(s.Message) })
	for _, s := range back[:min(len(back), clientCount)] {
		err := stack.Until(ctx, "a repeated spend got an answer", func() (bool, error) {
			_, err := r.Spend(ctx, stack.Bonus, s.User, s.Key, spendAmount)
			switch {
			case tookEffect(err): // if it did so again, the checker finds it doubled
				return true, nil
			case isRefusal(err):
				what := fmt.Sprintf("%s of user %s is on the bus, but its repeat was refused: %v", s.Key, s.User, err)
				r.past.failures = append(r.past.failures, what)
				return true, nil
			}
			return false, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
