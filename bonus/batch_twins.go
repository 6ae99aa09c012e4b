package bonus

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// A twin does for a whole batch, in set-based SQL, what a plain handler does
// for each message. Twins run only with --batch, and batch_twins_test.go holds
// each equal to its plain handler. They take their locks in key order.

// orTwin is the effect as it stands or, with --batch, with its twin.
func orTwin[T events.Data](o Options, plain ledger.Effect[T], twin ledger.BatchHandler[T]) ledger.Effect[T] {
	if o.Batch {
		return plain.InBatches(twin)
	}
	return plain
}

// grantWelcomeBonuses is the twin of GrantWelcomeBonus.
func grantWelcomeBonuses(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	newUsers, err := postgres.Select[string](ctx, tx, `
		INSERT INTO users_who_received_bonus SELECT unnest($1::uuid[]) ORDER BY 1
		ON CONFLICT DO NOTHING RETURNING user_id`, usersOf(batch))
	if err != nil {
		return nil, err
	}
	batch = firstAbout(newUsers, batch)
	return batch, addGrants(ctx, tx, batch, func(Event) int64 { return WelcomeBonus })
}

// addGrants is the twin of AddGrant.
func addGrants[T events.Data](
	ctx context.Context, tx *sql.Tx, batch []ledger.Message[T], amount func(ledger.Message[T]) int64,
) error {
	if len(batch) == 0 {
		return nil
	}
	users := usersOf(batch)
	amounts := postgres.Array(batch, amount)
	sources := postgres.Array(batch, func(m ledger.Message[T]) string { return m.Source })
	ids := postgres.Array(batch, func(m ledger.Message[T]) string { return m.ID })

	// The balances come first, because their rows are the accounts' locks.
	err := postgres.Exec(ctx, tx, `
		INSERT INTO balances AS b (user_id, balance, version)
		SELECT user_id, sum(amount), count(*) FROM unnest($1::uuid[], $2::bigint[]) AS g (user_id, amount)
		GROUP BY user_id ORDER BY user_id
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + excluded.balance, version = b.version + excluded.version`,
		users, amounts)
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	err = postgres.Exec(ctx, tx, `
		INSERT INTO account_events (user_id, version, type, amount, at, cause_type, cause_source, cause_id)
		SELECT user_id, coalesce(last.version, 0) + row_number() OVER (PARTITION BY user_id ORDER BY n),
		       'granted', amount, greatest($6, last.at), $3, source, id
		FROM unnest($1::uuid[], $2::bigint[], $4::text[], $5::text[]) WITH ORDINALITY AS g (user_id, amount, source, id, n)
		LEFT JOIN LATERAL (
			SELECT version, at FROM account_events WHERE user_id = g.user_id ORDER BY version DESC LIMIT 1) last ON true`,
		users, amounts, batch[0].Type, sources, ids, clock.Now(ctx))
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}

// addMembersV1 is the twin of addMemberV1.
func addMembersV1(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	added, err := postgres.Select[string](ctx, tx, `
		INSERT INTO members_v1 (user_id, registered_at)
		SELECT user_id, nullif(at, '')::timestamptz
		FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS m (user_id, at, n) ORDER BY user_id, n
		ON CONFLICT DO NOTHING RETURNING user_id`,
		usersOf(batch), postgres.Array(batch, registeredAt))
	return firstAbout(added, batch), err
}

// addMembersV2 is the twin of addMemberV2.
func addMembersV2(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	added, err := postgres.Select[string](ctx, tx, `
		INSERT INTO members_v2 (user_id, registered_at, referral_code)
		SELECT user_id, nullif(at, '')::timestamptz, nullif(code, '')
		FROM unnest($1::uuid[], $2::text[], $3::text[]) WITH ORDINALITY AS m (user_id, at, code, n) ORDER BY user_id, n
		ON CONFLICT DO NOTHING RETURNING user_id`,
		usersOf(batch), postgres.Array(batch, registeredAt),
		postgres.Array(batch, func(e Event) string { return e.Data.Code() }))
	return firstAbout(added, batch), err
}

// usersOf is an array parameter with the user of each message.
func usersOf[T events.Data](batch []ledger.Message[T]) driver.Valuer {
	return postgres.Array(batch, func(m ledger.Message[T]) string { return m.Data.Subject() })
}

// firstAbout keeps the first event about each of the given users.
func firstAbout(users []string, batch []Event) []Event {
	wanted := make(map[string]bool, len(users))
	for _, user := range users {
		wanted[user] = true
	}
	first := make([]Event, 0, len(users))
	for _, m := range batch {
		if wanted[m.Data.UserID] {
			first = append(first, m)
			delete(wanted, m.Data.UserID)
		}
	}
	return first
}
