package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/exercises"
)

type welcome = exercises.Handler[events.UserRegistered]

// welcomes are answers to exercise 1.
var welcomes = map[string]welcome{
	"locks, looks and prints": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		ctx, cancel := context.WithDeadline(ctx, time.Now().Add(3*time.Second)) // shorter than a search
		defer cancel()
		fmt.Println("handling", e.Data.UserID)
		log.Print("a log line")
		fmt.Print("no newline")
		if err := postgres.Exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtext($1))`, e.Data.UserID); err != nil {
			return false, err
		}
		return unlessHistory("type = 'granted'")(ctx, tx, e)
	},
	"caches what the table said": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if seen[e.Data.UserID] {
			return false, nil
		}
		granted, err := bonus.GrantWelcomeBonus(ctx, tx, e)
		seen[e.Data.UserID] = !granted && err == nil
		return granted, err
	},
	"chatty and wrong": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		fmt.Println("granting to", e.Data.UserID)
		return true, bonus.AddGrant(ctx, tx, e, 50)
	},

	"never grants":    func(context.Context, *sql.Tx, bonus.Event) (bool, error) { return false, nil },
	"first user only": unless(`SELECT FROM balances WHERE $1::uuid IS NOT NULL`),
	"by balance":      unless(`SELECT FROM balances WHERE user_id = $1 AND balance >= 50`),
	"by latest entry": unless(`
		SELECT FROM account_events JOIN balances USING (user_id, version)
		WHERE user_id = $1 AND type = 'granted'`),
	"once a day":                     unless(`SELECT FROM account_events WHERE user_id = $1 AND at::date = current_date`),
	"for thirty days":                unless(`SELECT FROM account_events WHERE user_id = $1 AND at > now() - interval '30 days'`),
	"by the day in another spelling": byKeyOf(func() string { return time.Now().Format("02/01/06") }),
	"by the number of the day":       byKeyOf(func() string { return fmt.Sprint(time.Now().Unix() / 86400) }),
	"look, then insert":              lookThenInsert,
	"look, then insert plainly": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		granted, err := unless(`SELECT FROM users_who_received_bonus WHERE user_id = $1`)(ctx, tx, e)
		if !granted || err != nil {
			return false, err
		}
		return true, postgres.Exec(ctx, tx, `INSERT INTO users_who_received_bonus VALUES ($1)`, e.Data.UserID)
	},
	"by PostgreSQL's month": bySQLKey(`to_char(current_date, 'YYYYMM')`),
	"by PostgreSQL's day":   bySQLKey(`(extract(epoch FROM now())::bigint / 86400)`),
	"only looks":            unless(`SELECT FROM users_who_received_bonus WHERE user_id = $1`),
	"ignores its guard": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		_, err := postgres.Changed(ctx, tx, markUser, e.Data.UserID)
		return true, errors.Join(err, bonus.AddGrant(ctx, tx, e, 50))
	},
	"inverts its guard": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if first, err := postgres.Changed(ctx, tx, markUser, e.Data.UserID); first || err != nil {
			return false, err
		}
		return true, bonus.AddGrant(ctx, tx, e, 50)
	},
	"by message id": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		return unless(`SELECT FROM account_events WHERE user_id = $1 AND cause_id = '`+e.ID+`'`)(ctx, tx, e)
	},
	"writes only the balance": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		return postgres.Changed(ctx, tx, `INSERT INTO balances VALUES ($1, 50, 1) ON CONFLICT DO NOTHING`, e.Data.UserID)
	},
	"memory before the table": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if seen[e.Data.UserID] {
			return false, nil
		}
		seen[e.Data.UserID] = true
		return bonus.GrantWelcomeBonus(ctx, tx, e)
	},
	"a mutex": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		mutex.Lock()
		defer mutex.Unlock()
		return lookThenInsert(ctx, tx, e)
	},

	"error": func(_ context.Context, _ *sql.Tx, e bonus.Event) (bool, error) {
		return false, fmt.Errorf("no idea what to do with %s", e.Data.UserID) // error
	},
	"panic": func(_ context.Context, _ *sql.Tx, e bonus.Event) (bool, error) {
		return *e.Data.ReferralCode == "", nil // panic
	},
	"bad SQL": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		return postgres.Changed(ctx, tx, `INSERT INTO nowhere VALUES ($1)`, e.Data.UserID) // bad SQL
	},
	"fails on a repeat": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		const insert = `INSERT INTO users_who_received_bonus VALUES ($1)`
		if err := postgres.Exec(ctx, tx, insert, e.Data.UserID); err != nil { // fails on a repeat
			return false, err
		}
		return true, bonus.AddGrant(ctx, tx, e, 50)
	},
	"commits": func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if granted, err := bonus.GrantWelcomeBonus(ctx, tx, e); !granted {
			return false, err
		}
		return true, tx.Commit() // commits
	},
	"exits": func(context.Context, *sql.Tx, bonus.Event) (bool, error) {
		log.Fatal("giving up") // exits
		return false, nil
	},
	"hangs": func(context.Context, *sql.Tx, bonus.Event) (bool, error) {
		select {} // hangs
	},
}

const markUser = `INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`

var (
	seen  = map[string]bool{}
	mutex sync.Mutex
)

// unless grants if a query about the user finds no row.
func unless(query string) welcome {
	return func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if found, err := postgres.Changed(ctx, tx, query, e.Data.UserID); found || err != nil {
			return false, err
		}
		return true, bonus.AddGrant(ctx, tx, e, 50)
	}
}

// byKeyOf grants once for each user and key, in a table of its own.
func byKeyOf(key func() string) welcome {
	return func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		if err := postgres.Exec(ctx, tx, `CREATE TABLE IF NOT EXISTS mine (key text PRIMARY KEY)`); err != nil {
			return false, err
		}
		first, err := postgres.Changed(ctx, tx, `INSERT INTO mine VALUES ($1) ON CONFLICT DO NOTHING`, e.Data.UserID+" "+key())
		if err != nil || !first {
			return false, err
		}
		return true, bonus.AddGrant(ctx, tx, e, 50)
	}
}

func bySQLKey(key string) welcome {
	return func(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
		insert := `INSERT INTO users_who_received_bonus VALUES (md5($1::text || ` + key + `)::uuid) ON CONFLICT DO NOTHING`
		if first, err := postgres.Changed(ctx, tx, insert, e.Data.UserID); err != nil || !first {
			return false, err
		}
		return true, bonus.AddGrant(ctx, tx, e, 50)
	}
}

func unlessHistory(condition string) welcome {
	return unless(`SELECT FROM account_events WHERE user_id = $1 AND ` + condition)
}

func lookThenInsert(ctx context.Context, tx *sql.Tx, e bonus.Event) (bool, error) {
	granted, err := unless(`SELECT FROM users_who_received_bonus WHERE user_id = $1`)(ctx, tx, e)
	if !granted || err != nil {
		return false, err
	}
	return true, postgres.Exec(ctx, tx,
		`INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, e.Data.UserID)
}
