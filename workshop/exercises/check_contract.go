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
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

// Upgrade checks exercise 5: a new contract reads version 3, and pays nobody whom
// the old one has paid. The old one had no guard but its receipts.
func Upgrade(contract ledger.Contract[events.UserRegistered]) {
	_, main, _, _ := runtime.Caller(1) // a contract does not tell where its handler is

	e := check.Exercise{
		Title:  "Exercise 5: accept schema version 3",
		Source: check.SourceBeside(main),
		Checks: upgradeChecks(contract),
	}
	if contract.Name == oldName {
		e.Refusal = oldName + " is released and must not change. A contract that reads another version needs a new name."
	}
	e.Main()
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

// past is something that has happened before a check.
type past struct {
	says string
	do   setup
}

func upgradeChecks(contract ledger.Contract[events.UserRegistered]) []check.Check {
	deliver := func(f fact, bounds explore.Bounds, want int64, history ...past) func() check.Search {
		return func() check.Search {
			s := onLedger(delivering[events.UserRegistered](nil, bounds, f), contract)
			var steps []setup
			for _, p := range history {
				steps = append(steps, p.do)
				s.Before = append(s.Before, p.says)
			}
			s.Migrate = bonusTables(steps...)
			s.Rule = judge.Balances{f.user: want}.InAccounts()
			return s
		}
	}

	inVersion := func(version int, data events.Data) fact {
		return fact{
			message: event(events.RegistrationSource, events.UserRegisteredType, version, data),
			user:    data.Subject(),
			says:    fmt.Sprintf("%s registered, in version %d", story.WithNames(data.Subject()), version),
		}
	}
	annsEvent := registered(ann)[0]
	bobsEvent := inVersion(3, version3{Member: member{ID: bob}})
	annWasPaid := past{says: "The old contract has granted ann her 50.", do: paidByOldContract(annsEvent.message)}
	annHasSpent := past{says: "She has spent them.", do: explore.SQL(`
		INSERT INTO account_events (user_id, version, type, amount) VALUES ('` + ann + `', 2, 'spent', 50);
		UPDATE balances SET balance = 0, version = 2`)}

	return []check.Check{{
		Name: "cat's event comes in version 1",
		Make: deliver(inVersion(1, version1{UserID: cat}), noFaults, 50),
	}, {
		Name: "bob's event comes in version 3",
		Make: deliver(bobsEvent, noFaults, 50),
	}, {
		Name: "the old contract has paid ann her 50, and her event is replayed",
		Make: deliver(annsEvent, noFaults, 50, annWasPaid),
	}, {
		Name: "the old contract has paid ann, and her event is sent again under a new id",
		Make: deliver(registered(ann)[0], noFaults, 50, annWasPaid),
	}, {
		Name: "ann has spent her 50 before the replay",
		Make: deliver(annsEvent, noFaults, 0, annWasPaid, annHasSpent),
	}, {
		Name: "bob has 50 as a gift from support, and is still owed his welcome",
		Make: deliver(bobsEvent, noFaults, 100, gift(bob)),
	}, {
		Name: "ann got a gift of 50 after her welcome, and before the replay",
		Make: deliver(annsEvent, noFaults, 100, annWasPaid, gift(ann)),
	}, {
		Name: "bob's event comes again under a new id, perhaps 400 days later",
		Make: deliver(bobsEvent, upTo(2, explore.NewID, explore.Later), 50),
	}, {
		Name: "two consumers handle bob at the same time",
		Make: deliver(bobsEvent, racingTwins, 50),
	}}
}

func paidByOldContract(event *message.Message) setup {
	return func(ctx context.Context, db *sql.DB) error {
		l, err := newLedger(ctx, db, oldContract)
		if err != nil {
			return err
		}
		if err := l.Receive(event); err != nil {
			return err
		}
		return postgres.Exec(ctx, db, `DELETE FROM ledger_queue`) // the new contract did not exist then
	}
}

// gift grants 50 that are no welcome bonus.
func gift(user string) past {
	command := event(events.RegistrationSource, events.BonusGrantType, 1, events.BonusGrant{UserID: user, Amount: 50})
	return past{
		says: "Support has given " + story.WithNames(user) + " 50, as a gift.",
		do:   handled(bonus.GrantAsTold, command),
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

func (v version1) Subject() string { return v.UserID }
func (v version3) Subject() string { return v.Member.ID }
