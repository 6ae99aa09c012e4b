package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

const (
	spendShort = "spend on an account of 10 events"
	spendLong  = "spend on an account of 100,000 events"
	spendFirst = "the first spend on that, which makes its snapshot"

	spends = 400
	plenty = 1_000_000 // of each grant
)

// spend asks whether a spend gets slower as an account's stream grows.
func (b *bench) spend(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error { return s.timeSpends(ctx) })
}

// timeSpends takes turns between the long account and a short one, which is new each time so that it stays short.
func (s *site) timeSpends(ctx context.Context) error {
	p, err := s.serve(ctx, "bonus")
	if err != nil {
		return err
	}
	longEvents := int64(100_000 / s.Shrink)
	long, err := s.seedAccounts(ctx, 1, longEvents)
	if err != nil {
		return err
	}
	short, err := s.seedAccounts(ctx, spends, 10)
	if err != nil {
		return err
	}
	if err := s.quiesce(ctx); err != nil {
		return err
	}

	first, err := timeSpend(ctx, p.Client, long[0], longEvents*plenty-1)
	if err != nil {
		return err
	}
	var onShort, onLong []float64
	for i, user := range short {
		took, err := timeSpend(ctx, p.Client, user, 10*plenty-1)
		if err != nil {
			return err
		}
		onShort = append(onShort, took)
		took, err = timeSpend(ctx, p.Client, long[0], longEvents*plenty-2-int64(i))
		if err != nil {
			return err
		}
		onLong = append(onLong, took)
	}
	s.report.add(spendShort, "ms", quantile(onShort, 0.5))
	s.report.add(spendLong, "ms", quantile(onLong, 0.5))
	s.report.add(spendFirst, "ms", first)
	return nil
}

// seedAccounts writes grants directly, and no snapshot.
func (s *site) seedAccounts(ctx context.Context, accounts, grants int64) (users []string, _ error) {
	return postgres.Select[string](ctx, s.db, `
		WITH opened AS (
			INSERT INTO balances SELECT gen_random_uuid(), $2::bigint * $3::bigint, $2 FROM generate_series(1, $1::bigint)
			RETURNING user_id
		), granted AS (
			INSERT INTO account_events (user_id, version, type, amount, cause_type, cause_source, cause_id)
			SELECT user_id, version, 'granted', $3, 'bonus.grant', '/registration', gen_random_uuid()
			FROM opened, generate_series(1, $2) version
		) TABLE opened`, accounts, grants, plenty)
}

// timeSpend spends 1, and returns the milliseconds.
func timeSpend(ctx context.Context, client web.Client, user string, left int64) (float64, error) {
	client.Key = events.NewID()
	began := time.Now()
	account, err := web.Post[bonus.Account](ctx, client, "/accounts/"+user+"/spend", map[string]int{"amount": 1})
	if err != nil {
		return 0, err
	}
	if account.Balance != left {
		return 0, fmt.Errorf("a spend has left %d, want %d", account.Balance, left)
	}
	return milliseconds(began), nil
}
