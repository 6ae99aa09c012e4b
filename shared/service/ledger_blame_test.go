package service_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

type trouble = func(context.Context, *sql.Tx) error

func returns(err error) trouble { return func(context.Context, *sql.Tx) error { return err } }

func runs(statement string) trouble {
	return func(ctx context.Context, tx *sql.Tx) error { return postgres.Exec(ctx, tx, statement) }
}

func TestAHandlerMayChangeItsTransactionsSettings(t *testing.T) {
	t.Parallel()
	meddles := runs(`SET LOCAL search_path = tenant; SET LOCAL ROLE pg_monitor; CLOSE ALL`)
	s := servicetest.New(t).Start(shop(failing(meddles), listing))
	s.Deliver(updated, paid("1", "a"), paid("2", "bad"))
	Equal(t, "rows", rows(t, s), [2]int64{2, 2})
}

func TestWhateverAHandlerDoesWrongParksItsMessageAloneWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, wrong := range map[string]trouble{
		"EOF":                    returns(io.EOF),
		"no such host":           returns(&net.DNSError{Err: "no such host"}),
		"context canceled":       returns(context.Canceled),
		"bad connection":         returns(driver.ErrBadConn),
		"another database":       returns(&pq.Error{Code: "57P01", Message: "another database is shutting down"}),
		"has already been":       returns(sql.ErrTxDone),
		"ended the ledger's":     func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() },
		"must not commit":        func(_ context.Context, tx *sql.Tx) error { return tx.Commit() },
		"foreign key constraint": runs(`INSERT INTO lines VALUES ('none')`),
		"read-only transaction":  runs(`SET TRANSACTION READ ONLY`),
		"ROLLBACK":               runs(`ROLLBACK`),
		"55P03":                  runs(`SELECT 'a value that looks like a lock timeout (55P03)'::int`),
		"division by zero": func(ctx context.Context, tx *sql.Tx) error {
			_ = postgres.Exec(ctx, tx, `SELECT 1 / $1::int`, 0)
			return nil
		},
		"invalid input syntax": func(ctx context.Context, tx *sql.Tx) error {
			_ = postgres.Exec(ctx, tx, `SELECT n::int FROM unnest('{1,x}'::text[]) n`)
			return postgres.Exec(ctx, tx, `SELECT`)
		},
		"still open": func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.QueryContext(ctx, `SELECT $1::int`, 1) //nolint:rowserrcheck // that is the fault
			return err
		},
		"canceling statement": func(ctx context.Context, tx *sql.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			return postgres.Exec(ctx, tx, `SELECT pg_sleep(60)`)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := servicetest.New(t).Start(shop(failing(wrong), listing))
			Exec(t, s.DB, `CREATE TABLE lines (id text REFERENCES v1 DEFERRABLE INITIALLY DEFERRED)`)
			s.Deliver(updated, paid("1", "a"), paid("2", "bad"), paid("3", "b"))
			Equal(t, "rows", rows(t, s), [2]int64{2, 3})
			Equal(t, "receipts", Number(t, s.DB, `SELECT count(*) FROM ledger_receipts`), 5)
			Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.HandlerFailed})
			Contains(t, s.Parked()[0].Reason, cause)
		})
	}
}

func TestARefusalByTheServerIsRetried(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	s := servicetest.New(t).Start(shop(failing(func(ctx context.Context, tx *sql.Tx) error {
		if tries.Add(1) > 2 {
			return nil
		}
		return postgres.Exec(ctx, tx, `DO $$ BEGIN RAISE insufficient_privilege; END $$`)
	})))
	s.Deliver(updated, paid("1", "bad"))
	Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.Recorded})
}

func TestASlowHandlerGetsSmallerTransactionsAndNoRepeats(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	Exec(t, s.DB, `CREATE TABLE numbered (id text, earlier int UNIQUE, tx bigint)`)
	s.Start(shop(numbering(func(context.Context, *sql.Tx) error {
		time.Sleep(70 * time.Millisecond) // the handler's work
		return nil
	}), listing)).Deliver(updated, orders(250)...)
	Equal(t, "handled in order", Number(t, s.DB, `SELECT count(*) FROM numbered WHERE id = 'o' || earlier`), 250)
	Equal(t, "in several transactions", Number(t, s.DB, `SELECT count(DISTINCT tx) FROM numbered`) > 3, true)
	Equal(t, "evidence, for two contracts", Number(t, s.DB, `SELECT count(*) FROM ledger_evidence`), 500)
}

func TestAHandlersSQLBehavesAsOnAPlainConnection(t *testing.T) {
	t.Parallel()
	const planner = `
		SELECT concat_ws(' ', current_setting('enable_seqscan'), current_setting('jit'),
		current_setting('max_parallel_workers_per_gather'), current_setting('plan_cache_mode'),
		$1::jsonb, $2::numeric, $3::int[])`
	args := []any{[]byte(`{"a":1}`), []byte("1.5"), []int{1, 2}}
	var got, want string
	s := servicetest.New(t).Start(shop(failing(func(ctx context.Context, tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, planner, args...).Scan(&got); err != nil {
			return err
		}
		return errors.New(got)
	})))
	s.Deliver(updated, paid("1", "bad"))
	plain := Must(sql.Open("postgres", URL(t)))(t)
	defer plain.Close()
	Check(t, plain.QueryRow(planner, args...).Scan(&want))
	Contains(t, s.Parked()[0].Reason, want)
}

func TestAColumnChangesItsTypeUnderARunningService(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(failing(func(ctx context.Context, tx *sql.Tx) error {
		_, err := postgres.Select[string](ctx, tx, `SELECT id FROM v1 WHERE id = $1`, "bad")
		return err
	})))
	changes := []string{
		`SELECT`,
		`ALTER TABLE v1 ALTER id TYPE varchar(40)`,
		`ALTER TABLE ledger_inbox ALTER type TYPE varchar(600)`,
	}
	for i, change := range changes {
		Exec(t, s.DB, change)
		s.Deliver(updated, paid(string(rune('1'+i)), "bad"))
		Equal(t, "evidence", len(s.Evidence("orders@1", "bad")), i+1)
	}
	Equal(t, "parked", len(s.Parked()), 0)
}
