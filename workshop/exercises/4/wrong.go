//go:build exercise && wrong

package main

import (
	"context"
	"database/sql"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// grant is the message.
type grant struct {
	UserID string `json:"user_id"`
	Amount int64  `json:"amount"`
}

func (g grant) Subject() string { return g.UserID }

// command keeps the occasion to itself.
func command(user string, amount int64, _ string) grant {
	return grant{UserID: user, Amount: amount}
}

// handle grants once for each user, and so swallows every later grant.
func handle(ctx context.Context, tx *sql.Tx, m ledger.Message[grant]) (granted bool, err error) {
	key := m.Data.UserID
	first, err := postgres.Changed(ctx, tx, `INSERT INTO handled VALUES ($1) ON CONFLICT DO NOTHING`, key)
	if err != nil || !first {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, m, m.Data.Amount)
}
