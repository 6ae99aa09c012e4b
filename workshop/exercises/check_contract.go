package exercises

import (
	"context"
	"fmt"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// NewContract checks exercise 5.
func NewContract(contract ledger.Contract[events.UserRegistered]) {
	const old = "welcome-bonus@1"
	var early string
	late := events.NewID()
	run("Exercise 5: accept schema version 3", process.Plug{Contracts: []ledger.Consumer{contract}},
		stack.Config{Options: bonus.Options{Consumers: []string{old}}},
		check{"under " + old + ", one user is granted and one in version 3 is parked", func(ctx context.Context, t trial) (err error) {
			if early, err = t.Register(ctx); err == nil {
				err = scenario.SendVersion3(t.Stack, late)
			}
			if err != nil {
				return err
			}
			return t.expect(ctx, late, 0)
		}},
		check{"your contract is deployed, and a replay grants the parked user", func(ctx context.Context, t trial) error {
			if contract.Name == old {
				return fmt.Errorf("%s is released and must not change; a new interpretation needs a new name", old)
			}
			if err := t.Start(ctx, stack.Bonus, func(s *process.Spec) { s.Plug = plugName }); err != nil {
				return err
			}
			if _, err := t.Replay(ctx, ledger.Replay{Consumer: contract.Name, All: true}); err != nil {
				return err
			}
			return t.expect(ctx, late, 50)
		}},
		check{"the replay has not granted the earlier user again", func(ctx context.Context, t trial) error { return t.expect(ctx, early, 50) }},
		check{"nothing stays parked", func(ctx context.Context, t trial) error {
			parked, err := t.Parked(ctx)
			if err == nil && len(parked) > 0 {
				err = fmt.Errorf("still parked for %s: %s", parked[0].Consumer, parked[0].Reason)
			}
			return err
		}})
}
