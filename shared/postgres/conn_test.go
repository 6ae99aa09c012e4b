package postgres_test

import (
	"context"
	"database/sql"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestAStatementEndsWithItsContextInsideATransactionAndAfterIt(t *testing.T) {
	db := Open(t, URL(t))
	sleep := func(ctx context.Context, q postgres.Querier) error {
		return postgres.Exec(ctx, q, `SELECT pg_sleep($1)`, 3600)
	}
	sleepers := func() int64 {
		return Number(t, db, `
			SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()`)
	}
	for name, run := range map[string]func(context.Context, *sql.Conn) error{
		"the transaction's context": func(ctx context.Context, conn *sql.Conn) error {
			return postgres.InTx(ctx, conn, func(tx *sql.Tx) error { return sleep(ctx, tx) })
		},
		"a context of its own": func(ctx context.Context, conn *sql.Conn) error {
			return postgres.InTx(t.Context(), conn, func(tx *sql.Tx) error { return sleep(ctx, tx) })
		},
		"that of an earlier transaction": func(ctx context.Context, conn *sql.Conn) error {
			Check(t, postgres.InTx(ctx, conn, func(*sql.Tx) error { return nil }))
			return sleep(ctx, conn)
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		conn := Must(db.Conn(t.Context()))(t)
		ended := make(chan error, 1)
		go func() { ended <- run(ctx, conn) }()
		Eventually(t, "it sleeps", func() bool { return sleepers() == 1 })
		cancel()
		Eventually(t, "it is cancelled by "+name, func() bool { return sleepers() == 0 })
		Equal(t, "it fails", <-ended != nil, true)
		_ = conn.Close() // a cancelled one is closed already
	}
}
