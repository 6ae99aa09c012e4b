package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

// Answers to exercise 2.

func placeFirst(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
	got, err := postgres.Changed(ctx, tx, `UPDATE campaign SET places = places - 1 WHERE places > 0`)
	if !got {
		return false, err
	}
	return bonus.GrantWelcomeBonus(ctx, tx, e)
}

func writeBack(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
	first, err := postgres.Changed(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, e.Data.UserID)
	if !first {
		return false, err
	}
	places, err := postgres.One[int](ctx, tx, `SELECT places FROM campaign`)
	if err != nil {
		return false, err
	}
	got, err := postgres.Changed(ctx, tx, `UPDATE campaign SET places = $1 WHERE places > 0`, places-1)
	if !got {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, e, 50)
}

// Answers to exercise 3.

func twoTransactions(ctx context.Context, db *sql.DB, _ bus.Bus, e events.Envelope) error {
	if err := postgres.InTx(ctx, db, func(tx *sql.Tx) error { return exercises.SaveUser(ctx, tx, e) }); err != nil {
		return err
	}
	return postgres.InTx(ctx, db, func(tx *sql.Tx) error { return outbox.Add(ctx, tx, e) })
}

func swallowErrors(ctx context.Context, db *sql.DB, _ bus.Bus, e events.Envelope) error {
	_ = postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		return errors.Join(exercises.SaveUser(ctx, tx, e), outbox.Add(ctx, tx, e))
	})
	return nil
}

func publishData(_ context.Context, _ *sql.DB, b bus.Bus, e events.Envelope) error {
	return b.Publish(e.Type, message.NewMessage(e.ID, message.Payload(e.Data)))
}

// Answers to exercise 4.

type grant struct {
	UserID, Key string
	Amount      int64
}

func (g grant) Subject() string { return g.UserID }

var keys = map[string]string{}

func rememberedKey(user string, amount int64, occasion string) grant {
	if keys[user+occasion] == "" {
		keys[user+occasion] = events.NewID()
	}
	return grant{UserID: user, Key: keys[user+occasion], Amount: amount}
}

func occasionAlone(user string, amount int64, occasion string) grant {
	return grant{UserID: user, Key: occasion, Amount: amount}
}

func wholeKey(user string, amount int64, occasion string) grant {
	return grant{UserID: user, Key: user + occasion, Amount: amount}
}

func keyWithDate(user string, amount int64, occasion string) grant {
	return wholeKey(user, amount, occasion+time.Now().Format(" 2 Jan"))
}

func byKeyAndDate(ctx context.Context, tx *sql.Tx, m ledger.Message[grant]) (bool, error) {
	m.Data.Key += time.Now().Format(time.DateOnly)
	return byKey(ctx, tx, m)
}

func panickingSender(user string, amount int64, occasion string) grant {
	return grant{UserID: user, Key: occasion[:amount], Amount: amount} // sender panics
}

func byKey(ctx context.Context, tx *sql.Tx, m ledger.Message[grant]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO handled VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.Key)
	if !first {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, m, m.Data.Amount)
}

// Answers to exercise 5.

func contract(name string, handle welcome) ledger.Contract[events.UserRegistered] {
	return ledger.Contract[events.UserRegistered]{
		Name:    name,
		Owner:   "you",
		Sources: []string{events.RegistrationSource},
		Type:    events.UserRegisteredType,
		Readers: ledger.Readers[events.UserRegistered]{
			1: events.UserRegisteredV1,
			2: events.UserRegisteredV2,
			3: events.UserRegisteredV3,
		},
		ResultVersion: 2,
		Effect:        ledger.Handle(handle),
	}
}

func handle(_ context.Context, _ *sql.Tx, e bonus.Event) (bool, error) {
	return *e.Data.ReferralCode == "", nil // a contract that panics
}

func unlessThisIDHasPaid(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
	if paid, err := postgres.Changed(ctx, tx, `SELECT FROM account_events WHERE cause_id = $1`, e.ID); paid || err != nil {
		return false, err
	}
	return bonus.GrantWelcomeBonus(ctx, tx, e)
}

// Answers to exercise 6.

type change = ledger.Message[exercises.BalanceChanged]

func waitForNext(ctx context.Context, tx *sql.Tx, c change) (bool, error) {
	if err := postgres.Exec(ctx, tx, `LOCK TABLE balance_copies`); err != nil {
		return false, err
	}
	version, err := copiedVersion(ctx, tx, c)
	if err != nil {
		return false, err
	}
	if c.Data.Version > version+1 {
		return false, errors.New("too early") // waits for the next version
	}
	return compareThenWrite(ctx, tx, c)
}

func compareThenWrite(ctx context.Context, tx *sql.Tx, c change) (bool, error) {
	version, err := copiedVersion(ctx, tx, c)
	if err != nil || c.Data.Version <= version {
		return false, err
	}
	return postgres.Changed(ctx, tx, `
		INSERT INTO balance_copies VALUES ($1, $2, $3)
		ON CONFLICT (user_id) DO UPDATE SET balance = $2, version = $3`,
		c.Data.UserID, c.Data.Balance, c.Data.Version)
}

func countVersions(ctx context.Context, tx *sql.Tx, c change) (bool, error) {
	return postgres.Changed(ctx, tx, `
		INSERT INTO balance_copies AS b VALUES ($1, $2, $3)
		ON CONFLICT (user_id) DO UPDATE SET balance = $2, version = b.version + 1 WHERE b.version < $3`,
		c.Data.UserID, c.Data.Balance, c.Data.Version)
}

func copiedVersion(ctx context.Context, tx *sql.Tx, c change) (int64, error) {
	return postgres.One[int64](ctx, tx,
		`SELECT coalesce(max(version), 0) FROM balance_copies WHERE user_id = $1`, c.Data.UserID)
}
