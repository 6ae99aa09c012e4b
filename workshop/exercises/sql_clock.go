package exercises

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// To let time pass, the explorer moves stored dates back. It cannot find one that is spelt like 20270101.
// So for a message that comes much later, PostgreSQL's functions for the present are hidden by ones that run ahead.

// laterFunctions also has to_char, since current_date is a keyword, and cannot be hidden.
var laterFunctions = explore.SQL(`
	CREATE SCHEMA later;
	CREATE FUNCTION later.now() RETURNS timestamptz RETURN pg_catalog.now() + '400 days';
	CREATE FUNCTION later.clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() + '400 days';
	CREATE FUNCTION later.to_char(at timestamptz, format text) RETURNS text
	RETURN pg_catalog.to_char(CASE WHEN at::date = current_date THEN at + '400 days' ELSE at END, format)`)

func withLaterFunctions[T events.Data](handle Handler[T]) Handler[T] {
	return func(ctx context.Context, tx *sql.Tx, m ledger.Message[T]) (bool, error) {
		if time.Until(clock.Now(ctx)) > 24*time.Hour {
			if err := postgres.Exec(ctx, tx, `SET LOCAL search_path = public, later, pg_catalog`); err != nil {
				return false, err
			}
		}
		return handle(ctx, tx, m)
	}
}
