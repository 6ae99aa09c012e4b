package exercises

import (
	"context"
	"database/sql"
	"fmt"
	"runtime"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Upgrade checks exercise 5: a new contract reads version 3, and pays nobody whom
// the old one has paid. The old one had no guard but its receipts.
func Upgrade(contract ledger.Contract[events.UserRegistered]) {
	_, main, _, _ := runtime.Caller(1) // a contract does not tell where its handler is

	check.Exercise{
		Title:    "Exercise 5: accept schema version 3",
		Source:   check.SourceBeside(main),
		Searches: upgradeSearches(contract),
		Live: []check.Live{
			{Name: "the real service is upgraded, and all history is replayed", Run: deployAndReplay(contract.Name)},
		},
		Plugs: map[string]process.Plug{
			oldName:  {Contracts: []ledger.Consumer{oldContract}},
			plugName: {Contracts: []ledger.Consumer{contract}},
		},
		Stack: stack.Config{Plug: oldName},
	}.Main()
}

const oldName = "welcome-bonus@1"

var oldContract = ledger.Contract[events.UserRegistered]{
	Name:    oldName,
	Owner:   "the bonus team",
	Sources: []string{events.RegistrationSource},
	Type:    events.UserRegisteredType,
	Readers: ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
	},
	ResultVersion: 1,
	Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, event bonus.Event) (bool, error) {
		return true, bonus.AddGrant(ctx, tx, event, 50)
	}),
}

func upgradeSearches(contract ledger.Contract[events.UserRegistered]) []check.Search {
	deliver := func(m *message.Message, bounds explore.Bounds, want check.Balances, past ...setup) func() explore.Subject {
		return func() explore.Subject {
			s := explore.Subject{
				Migrate:  bonusTables(past...),
				Messages: []*message.Message{m},
				Rule:     balances(want),
				Bounds:   bounds,
			}
			return onLedger(s, contract)
		}
	}

	annsEvent := registered(ann)[0]
	bobsEvent := explore.Event(events.RegistrationSource, events.UserRegisteredType, 3, inVersion3(bob))
	catsEvent := explore.Event(events.RegistrationSource, events.UserRegisteredType, 1, version1{UserID: cat})
	annWasPaid := paidByOldContract(annsEvent)

	return []check.Search{{
		Name:    "cat's event comes in version 1",
		Subject: deliver(catsEvent, noFaults, check.Balances{cat: 50}, requireNewName(contract.Name)),
	}, {
		Name:    "bob's event comes in version 3",
		Subject: deliver(bobsEvent, noFaults, check.Balances{bob: 50}),
	}, {
		Name:    "the old contract has paid ann her 50, and her event is replayed",
		Subject: deliver(annsEvent, oneRepeat, check.Balances{ann: 50}, annWasPaid),
	}, {
		Name:    "ann has spent her 50 before the replay",
		Subject: deliver(annsEvent, oneRepeat, check.Balances{ann: 0}, annWasPaid, spentAll(ann)),
	}, {
		Name:    "bob has 50 as a gift from support, and is still owed his welcome",
		Subject: deliver(bobsEvent, oneRepeat, check.Balances{bob: 100}, gift(bob)),
	}, {
		Name:    "ann got a gift of 50 after her welcome, and before the replay",
		Subject: deliver(annsEvent, noFaults, check.Balances{ann: 100}, annWasPaid, gift(ann)),
	}, {
		Name:    "two consumers handle bob at the same time",
		Subject: deliver(bobsEvent, racingTwins, check.Balances{bob: 50}),
	}}
}

// requireNewName fails a search whose contract has the old one's name.
func requireNewName(name string) setup {
	return func(context.Context, *sql.DB) error {
		if name == oldName {
			return fmt.Errorf("%s is released and must not change; "+
				"a contract that reads another version needs a new name", oldName)
		}
		return nil
	}
}

func paidByOldContract(event *message.Message) setup {
	return func(ctx context.Context, db *sql.DB) error {
		l, err := newLedger(ctx, db, oldContract)
		if err != nil {
			return err
		}
		return l.Receive(event)
	}
}

// gift grants 50 that are no welcome bonus.
func gift(user string) setup {
	data := events.BonusGrant{UserID: user, Amount: 50}
	return handled(bonus.GrantAsTold, explore.Event(events.RegistrationSource, events.BonusGrantType, 1, data))
}

// deployAndReplay starts from the old contract, which pays ann and parks bob's event.
func deployAndReplay(name string) func(context.Context, check.Services) error {
	return func(ctx context.Context, s check.Services) error {
		if err := announce(s.Stack, ann); err != nil {
			return err
		}
		if err := s.SendNew(events.UserRegisteredType, 3, inVersion3(bob)); err != nil {
			return err
		}
		if err := s.Expect(ctx, check.Balances{ann: 50, bob: 0}); err != nil {
			return err
		}

		if err := s.Start(ctx, stack.Bonus, func(spec *process.Spec) { spec.Plug = plugName }); err != nil {
			return err
		}
		if _, err := s.Replay(ctx, ledger.Replay{Consumer: name, All: true}); err != nil {
			return err
		}
		if err := s.Expect(ctx, check.Balances{ann: 50, bob: 50}); err != nil {
			return err
		}

		parked, err := s.Parked(ctx)
		if err != nil {
			return err
		}
		if len(parked) > 0 {
			return fmt.Errorf("a message is still parked for %s: %s", parked[0].Consumer, parked[0].Reason)
		}
		return nil
	}
}

// user.registered as an older sender writes it, and a newer one.
type (
	version1 struct {
		UserID string `json:"user_id"`
	}
	version3 struct {
		Member member `json:"member"`
	}
	member struct {
		ID string `json:"id"`
	}
)

func inVersion3(user string) version3 { return version3{Member: member{ID: user}} }

func (v version1) Subject() string { return v.UserID }
func (v version3) Subject() string { return v.Member.ID }
