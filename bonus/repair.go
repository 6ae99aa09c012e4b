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
		if r.Fault != "" {
			mismatched = append(mismatched, r.ID)
		}
		if len(r.extra) > 0 {
			overGranted = append(overGranted, r.ID)
		}
	}
	if len(mismatched)+len(overGranted) == 0 {
		return nil, nil
	}

	balances := map[string]int64{}
	err := postgres.InTxUntilNoDeadlock(ctx, db, func(tx *sql.Tx) error {
		clear(balances)
		corrected, err := accounts.Correct(ctx, tx, mismatched)
		if err != nil {
			return err
		}
		for _, account := range corrected {
			balances[account.ID] = account.State.Balance
		}
		for _, user := range overGranted {
			account, reversals, err := reverseExtraGrants(ctx, tx, user, op.Reason)
			if err != nil {
				return err
			}
			if len(reversals) > 0 {
				balances[user] = account.Balance
			}
		}
		if len(balances) == 0 {
			return nil
		}
		return ledger.RecordOperation(ctx, tx, op)
	})
	return balances, err
}

// reverseExtraGrants reviews an account again, under its lock, since another repair may have been first.
func reverseExtraGrants(ctx context.Context, tx *sql.Tx, user, reason string) (Account, []AccountEvent, error) {
	return accounts.Update(ctx, tx, user, func(account Account) ([]AccountEvent, error) {
		stream, err := accounts.History(ctx, tx, user, 0, account.Version)
		if err != nil {
			return nil, err
		}
		var r review
		for _, e := range stream {
			r.note(e)
		}
		return r.reverseExtras(reason), nil
	})
}
