package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// repair mends the proven faults of a page of accounts, and returns the new balance of each that it changed.
func repair(ctx context.Context, db *sql.DB, page []reviewed, op operation.Operation) (map[string]int64, error) {
	var mismatched, overGranted []string
	for _, r := range page {
		if len(r.State.extra) > 0 {
			overGranted = append(overGranted, r.ID)
		} else if r.Fault != "" {
			mismatched = append(mismatched, r.ID)
		}
	}
	if len(mismatched)+len(overGranted) == 0 {
		return nil, nil
	}

	var balances map[string]int64
	err := postgres.InTxUntilNoDeadlock(ctx, db, func(tx *sql.Tx) (err error) {
		balances, err = reverseExtraGrants(ctx, tx, overGranted, op.Reason)
		if err != nil {
			return err
		}
		corrected, err := accounts.Correct(ctx, tx, mismatched)
		if err != nil {
			return err
		}
		for _, account := range corrected {
			balances[account.ID] = account.State.Balance
		}
		if len(balances) == 0 {
			return nil
		}
		return ledger.RecordOperation(ctx, tx, op)
	})
	return balances, err
}

// reverseExtraGrants reviews each account again, under its lock. An update also stores the true balance.
func reverseExtraGrants(ctx context.Context, tx *sql.Tx, users []string, reason string) (map[string]int64, error) {
	balances := map[string]int64{}
	for _, user := range users {
		account, reversals, err := reviews.Update(ctx, tx, user, func(r review) ([]AccountEvent, error) {
			return r.reverseExtras(reason), nil
		})
		if err != nil {
			return nil, err
		}
		if len(reversals) > 0 {
			balances[user] = account.Balance
		}
	}
	return balances, nil
}
