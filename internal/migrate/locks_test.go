package migrate_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/internal/pgtx"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// behindAReader starts a migration of notes while a long transaction reads that table.
// It returns once the migration has named the reader.
func behindAReader(ctx context.Context, t *testing.T, text string) (db *sql.DB, reader *sql.Tx, result <-chan error) {
	url := URL(t)
	program{"001_notes": notes}.reports(t, url, migrate.Apply, "app/001_notes.sql applied")
	db = Open(t, url)
	reader = Must(db.BeginTx(t.Context(), nil))(t)
	pid := Must(postgres.One[int64](t.Context(), reader, `SELECT pg_backend_pid() FROM (SELECT count(*) FROM notes) n`))(t)

	newer, done := program{"001_notes": notes, "002_title": text}.start(t, url, migrate.Apply), make(chan error, 1)
	go func() { done <- newer.migrate(ctx) }()
	Eventually(t, "the log names the reader", func() bool {
		return newer.hasLogged(fmt.Sprint("a lock on notes, held by process ", pid))
	})
	return db, reader, done
}

func TestTrafficPassesAMigrationThatWaitsForALock(t *testing.T) {
	t.Parallel()
	migrations := map[string]string{
		"in a transaction": addTitle,
		"outside one":      "-- +goose NO TRANSACTION\n" + addTitle,
	}
	for name, text := range migrations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, reader, result := behindAReader(t.Context(), t, text)
			Eventually(t, "the migration is in the lock's queue", func() bool {
				return Number(t, db, `
					SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
					WHERE NOT granted AND datname = current_database()`) > 0
			})
			Check(t, pgtx.Run(t.Context(), db, `SET LOCAL lock_timeout = '5s'`, func(tx *sql.Tx) error {
				return postgres.Exec(t.Context(), tx, `INSERT INTO notes VALUES (1)`)
			}))
			Check(t, reader.Commit())
			Check(t, <-result)
			Equal(t, "notes without a title", Number(t, db, `SELECT count(*) FROM notes WHERE title IS NULL`), 1)
		})
	}
}

func TestAMigrationThatGivesUpNamesWhoWasInItsWay(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	_, _, result := behindAReader(ctx, t, addTitle)
	giveUp()
	Refused(t, <-result, "app/002_title.sql: gave up after waiting for a lock on notes, held by process")
}
