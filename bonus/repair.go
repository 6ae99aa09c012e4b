package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// inTx runs work in a transaction that locks many accounts. Handlers lock them
// in the order of their messages, so the two can deadlock, and work runs again.
func (a accounts) inTx(ctx context.Context, work func(*sql.Tx) error) error {
	for {
		err := postgres.InTx(ctx, a.db, work)
		if !postgres.Deadlocked(err) {
			return err
		}
	}
}

// repair locks accounts, reviews them again and stores their true balances in
// place, so that a reader never misses one. With a reason, it also reverses
// their extra grants. It returns the accounts that it changed.
func repair(ctx context.Context, tx *sql.Tx, users []string, reason string) (changed []Account, err error) {
	err = postgres.Exec(ctx, tx, `
		INSERT INTO balances AS b SELECT unnest($1::uuid[]), 0, 0 ORDER BY 1
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance`, postgres.List(users))
	if err != nil {
		return nil, err
	}
	all, err := reviewAccounts(ctx, tx, users)
	if err != nil {
		return nil, err
	}
	for _, r := range all {
		if reason == "" {
			r.extra = nil
		}
		for _, grant := range r.extra {
			r.Account, err = appendEvent(ctx, tx, r.Account, r.reverse(grant, reason))
			if err != nil {
				return nil, err
			}
		}
		if r.mismatched() {
			changed = append(changed, r.Account)
		}
	}
	return changed, storeBalances(ctx, tx, changed)
}

func storeBalances(ctx context.Context, tx *sql.Tx, all []Account) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO balances SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::bigint[])
		ON CONFLICT (user_id) DO UPDATE SET balance = excluded.balance, version = excluded.version`,
		postgres.Array(all, func(a Account) string { return a.UserID }),
		postgres.Array(all, func(a Account) int64 { return a.Balance }),
		postgres.Array(all, func(a Account) int64 { return a.Version }))
}
