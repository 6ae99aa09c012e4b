package eventstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/postgres"
)

// CheckTables fails unless both tables have their primary key, and a column for each tag.
// A service calls it as it starts.
func (s Streams[S, E]) CheckTables(ctx context.Context, db *sql.DB) error {
	opened, err := s.open()
	if err != nil {
		return err
	}
	eventColumns := append(opened.event.names(""), "at")
	if err := checkTable(ctx, db, s.Table, []string{s.Key, "version"}, eventColumns); err != nil {
		return err
	}
	return checkTable(ctx, db, s.States, []string{s.Key}, opened.state.names(""))
}

func checkTable(ctx context.Context, db *sql.DB, table string, key, quotedColumns []string) error {
	query := fmt.Sprintf(`SELECT %s FROM %s LIMIT 0`, list(quotedColumns), quote(table))
	if err := postgres.Exec(ctx, db, query); err != nil {
		return fmt.Errorf("the table %s does not fit its streams: %w", table, err)
	}
	found, err := postgres.Select[string](ctx, db, `
		SELECT attname::text FROM pg_index, unnest(indkey) WITH ORDINALITY AS k (number, place), pg_attribute
		WHERE indrelid = $1::text::regclass AND indisprimary AND place <= indnkeyatts
		AND (attrelid, attnum) = (indrelid, number) ORDER BY place`, quote(table))
	if err != nil {
		return fmt.Errorf("look for the primary key of %s: %w", table, err)
	}
	if !slices.Equal(found, key) {
		return fmt.Errorf("the table %s needs PRIMARY KEY (%s)", table, list(key))
	}
	return nil
}
