package chaos

import (
	"context"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// These faults are what a team does to its own services: deploys, a prune, and a handler that got slow or fails.

// mixedReplica is the one that otherContracts restarts.
const mixedReplica = "bonus-3"

// otherContracts leaves one replica with the projections alone, and the next time
// puts it back. Meanwhile it takes events for a contract that it does not run.
func otherContracts(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	r.mixed = !r.mixed
	r.unused["members@2"] = !r.mixed
	return true, r.deploy(ctx, mixedReplica)
}

// deploy stops a replica gracefully, and starts it with the flags of the moment.
func (r *run) deploy(ctx context.Context, name string) error {
	return r.Start(ctx, name, func(spec *process.Spec) {
		spec.Batch = r.upgraded
		spec.Consumers = []string{r.welcome(), "members@1"}
		if r.mixed && name == mixedReplica {
			spec.Consumers = []string{"members@1", "members@2"}
		}
	})
}

// welcome is the contract that grants.
func (r *run) welcome() string {
	if r.upgraded {
		return "welcome-bonus@2"
	}
	return "welcome-bonus@1"
}

// rollingUpgrade moves one replica after another to welcome-bonus@2 with --batch, and the next time back.
func rollingUpgrade(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	old := r.welcome()
	r.upgraded = !r.upgraded
	if err := r.deploy(ctx, bonuses[0]); err != nil {
		return false, err
	}

	// The new contract gets what arrives from now on. What came before is the old one's to finish.
	hasQueue := func(c ledger.ContractStatus) bool { return c.Consumer == old && c.Queued+c.Retrying > 0 }
	err := stack.Until(ctx, old+" had emptied its queue", func() (bool, error) {
		status, err := web.Get[ledger.Overview](ctx, r.Client(stack.Bonus), "/admin/status")
		return !slices.ContainsFunc(status.Contracts, hasQueue), err
	})
	if err != nil {
		return false, err
	}

	for _, name := range slices.Concat(bonuses[1:], registrations) {
		if err := r.deploy(ctx, name); err != nil {
			return false, err
		}
	}
	r.unused[old] = true
	r.unused[r.welcome()] = false
	return true, nil
}

// retireUnused stops the queues of the contracts that no replica runs any more. A refusal leaves
// that to a later call: a replica that was killed counts as live for some seconds.
func (r *run) retireUnused(ctx context.Context) {
	for contract, unused := range r.unused {
		if unused {
			request := ledger.Retire{Consumer: contract, Drop: true, Request: stack.Because("chaos")}
			_, err := web.Post[struct{}](ctx, r.Client(stack.Bonus), "/admin/retire", request)
			r.unused[contract] = err != nil
		}
	}
}

// prune removes all that both services may, and then sends a message again that was there before.
func prune(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	before, found := r.latestMessage(ctx)
	if !found {
		return false, nil
	}

	const age = 100 * time.Millisecond
	wait.Pause(ctx, age, nil)
	if err := r.readBus(ctx); err != nil {
		return false, err
	}
	removed := false
	for _, service := range []string{stack.Registration, stack.Bonus} {
		request := retention.Prune{OlderThan: retention.Age(age), Request: stack.Because("chaos")}
		pruned, err := web.RunJob[retention.Pruned](ctx, r.Client(service), "/admin/prune", request, nil)
		if err != nil {
			return false, unlessBusy(err)
		}
		removed = removed || slices.ContainsFunc(pruned.Parts, func(p retention.Part) bool { return p.Removed > 0 })
	}

	resent := func() (bool, error) { return true, r.Send(before) }
	return removed, stack.Until(ctx, "a pruned message was sent again", resent)
}

// latestMessage finds none if nobody has registered since the last prune.
func (r *run) latestMessage(ctx context.Context) (_ events.Envelope, found bool) {
	sent, err := r.Sent(ctx, r.latestUser())
	return sent, err == nil
}

// slowHandler makes each welcome bonus take 70 ms, for one to eight seconds.
func slowHandler(r *run, ctx context.Context, _ string, b blow) (slowed bool, _ error) {
	db, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return false, err
	}
	err = stack.Until(ctx, "the handler was slowed", func() (bool, error) {
		return true, postgres.Exec(ctx, db, `
			CREATE SEQUENCE IF NOT EXISTS crawled;
			CREATE OR REPLACE FUNCTION crawl() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				PERFORM nextval('crawled'), pg_sleep(0.07);
				RETURN NEW;
			END $$;
			CREATE OR REPLACE TRIGGER crawl BEFORE INSERT ON users_who_received_bonus
			FOR EACH ROW EXECUTE FUNCTION crawl()`)
	})
	if err != nil {
		return false, err
	}

	b.admit()
	wait.Pause(ctx, 20*b.length, nil)
	slowed, err = postgres.One[bool](ctx, db, `SELECT is_called FROM crawled`)
	if err != nil {
		return false, err
	}
	return slowed, postgres.Exec(ctx, db, `DROP FUNCTION crawl CASCADE; DROP SEQUENCE crawled`)
}

// failingHandler takes away the table that the welcome bonus needs, for one to eight seconds.
// It does not wait for the retries, so the next faults meet them.
func failingHandler(r *run, ctx context.Context, _ string, b blow) (failed bool, _ error) {
	db, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return false, err
	}
	rename := func(from, to string) error {
		return stack.Until(ctx, from+" was renamed", func() (bool, error) {
			return true, postgres.Exec(ctx, db, `ALTER TABLE IF EXISTS `+from+` RENAME TO `+to)
		})
	}
	if err := rename("users_who_received_bonus", "taken_away"); err != nil {
		return false, err
	}

	b.admit()
	wait.Pause(ctx, 20*b.length, nil)
	failed, err = postgres.One[bool](ctx, db, `SELECT EXISTS (SELECT FROM ledger_queue WHERE cause = 'failed')`)
	if err != nil {
		return false, err
	}
	return failed, rename("taken_away", "users_who_received_bonus")
}
