package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// Migrate applies the files in the folder "migrations". Each owner has its own
// version table, so a package brings its tables into any service's database.
// Copies that start together take turns.
func Migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	if err := migrate(ctx, db, owner, files); err != nil {
		return fmt.Errorf("migrate the %s tables: %w", owner, err)
	}
	return nil
}

func migrate(ctx context.Context, db *sql.DB, owner string, files fs.FS) error {
	ctx, cancel := context.WithTimeout(ctx, limits.MigrationTime)
	defer cancel()
	folder, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	table := owner + "_migrations"
	exists, err := checkDatabase(ctx, db, table)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, folder, goose.WithTableName(table))
	if err != nil {
		return err
	}
	pending := true
	if exists {
		pending, err = provider.HasPending(ctx)
	}
	if err == nil && pending {
		err = inTurn(ctx, db, func() error {
			_, err := provider.Up(ctx)
			return err
		})
	}
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the database has newer migrations (%d) than this program knows (%d); run a newer release", stored, known)
	}
	return err
}

// inTurn holds goose's lock while up runs. A transaction holds it, because
// behind a pooler the lock of a session would never be given back.
func inTurn(ctx context.Context, db *sql.DB, up func() error) error {
	if db.Stats().MaxOpenConnections == 1 { // up needs a connection too
		db.SetMaxOpenConns(2)
		defer db.SetMaxOpenConns(1)
	}
	for locked := false; ; wait.Pause(ctx, limits.Poll/20, nil) {
		err := pgtx.Run(ctx, db, `SET LOCAL idle_in_transaction_session_timeout = 0`, func(tx *sql.Tx) (err error) {
			if locked, err = One[bool](ctx, tx, fmt.Sprintf(`SELECT pg_try_advisory_xact_lock(%d)`, lock.DefaultLockID)); !locked {
				return err
			}
			return up()
		})
		if locked || err != nil {
			return err
		}
	}
}

// checkDatabase refuses one that cannot hold every message, or in which the
// migrations would make a second, empty set of tables. It says whether the version table exists.
func checkDatabase(ctx context.Context, db *sql.DB, table string) (exists bool, err error) {
	// Tables of another role, or in a schema that the URL has left out, are another service's.
	// So are those of an owner such as ledger_queue, if ledger has its tables here.
	base, _, _ := strings.Cut(table, "_")
	found, err := One[struct{ Encoding, Current, Home string }](ctx, db, `
		SELECT current_setting('server_encoding'), coalesce(current_schema(), ''), coalesce((
			SELECT schemaname FROM pg_tables WHERE tablename = lower($1) AND (schemaname = ANY (current_schemas(false))
				OR tableowner = current_user AND (SELECT source <> 'client' FROM pg_settings WHERE name = 'search_path'))
			AND (schemaname = current_schema() OR NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = lower($2)))
			ORDER BY schemaname IS DISTINCT FROM current_schema() LIMIT 1), '')`, table, base+"_migrations")
	switch {
	case err != nil:
		return false, err
	case found.Encoding != "UTF8" && found.Encoding != "SQL_ASCII":
		return false, fmt.Errorf("the database's encoding is %s, which cannot hold every message; dump it, and restore it into one "+
			"made with CREATE DATABASE … ENCODING 'UTF8' TEMPLATE template0", found.Encoding)
	case found.Home != "" && found.Home != found.Current:
		return false, fmt.Errorf("they are in the schema %q, but the search_path now leads to %q, where a second, empty set would be made; "+
			"add search_path=%[1]s to the URL, or set it with ALTER ROLE; only if they are another service's, add search_path=%[2]s", found.Home, found.Current)
	}
	return found.Home != "", nil
}
