package bonus

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// WelcomeBonus is what a new user gets.
const WelcomeBonus = 50

// Grant appends a grant to the account of each message's subject, and names
// the message as its cause. It checks nothing: that is the handler's job.
func Grant[T events.Data](ctx context.Context, tx *sql.Tx, batch []ledger.Message[T], amount func(ledger.Message[T]) int64) error {
	if len(batch) == 0 {
		return nil
	}
	users, amounts := postgres.List(ledger.Subjects(batch)), postgres.Array(batch, amount)
	// The balances come first, because their rows are the accounts' locks.
	err := postgres.Exec(ctx, tx, `
		INSERT INTO balances AS b (user_id, balance, version)
		SELECT user_id, sum(amount), count(*) FROM unnest($1::uuid[], $2::bigint[]) AS g (user_id, amount)
		GROUP BY user_id ORDER BY user_id
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + excluded.balance, version = b.version + excluded.version`,
		users, amounts)
	if err == nil {
		err = postgres.Exec(ctx, tx, `
			INSERT INTO account_events (user_id, version, type, amount, cause_type, cause_source, cause_id)
			SELECT user_id,
			       coalesce((SELECT max(version) FROM account_events WHERE user_id = g.user_id), 0)
			           + row_number() OVER (PARTITION BY user_id ORDER BY n),
			       'granted', amount, $3, source, id
			FROM unnest($1::uuid[], $2::bigint[], $4::text[], $5::text[]) WITH ORDINALITY AS g (user_id, amount, source, id, n)`,
			users, amounts, batch[0].Type,
			postgres.Array(batch, func(m ledger.Message[T]) string { return m.Source }),
			postgres.Array(batch, func(m ledger.Message[T]) string { return m.ID }))
	}
	if err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}
