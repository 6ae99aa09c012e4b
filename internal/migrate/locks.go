package migrate

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/pressly/goose/v3/lock"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

const (
	// lockWait is how long a migration waits for a lock. All traffic that needs the table queues behind it meanwhile.
	lockWait = 250 * time.Millisecond
	// longestPause is where the pause between two tries stops doubling.
	longestPause = 2 * time.Second
)

// patiently commits work. Whenever work waits too long for a lock, it rolls back, lets the traffic through, and tries again.
func (r run) patiently(ctx context.Context, conn *sql.Conn, f file, work func(*sql.Tx) error) error {
	var said string
	for pause := lockWait; ; pause = min(2*pause, longestPause) {
		var awaited string
		again := pause > lockWait // only now is it worth a connection to find out who is in the way
		err := pgtx.Run(ctx, conn, fmt.Sprint(`SET LOCAL lock_timeout = `, lockWait.Milliseconds()), func(tx *sql.Tx) (err error) {
			if again {
				awaited, err = r.watch(ctx, tx, work)
				return err
			}
			return work(tx)
		})
		// The codes: lock timeout, deadlock.
		if code := pgerr.Code(err); code != "55P03" && code != "40P01" && (err == nil || !again || ctx.Err() == nil) {
			return err
		}
		if awaited = cmp.Or(awaited, said, "a lock"); again && awaited != said {
			r.Log.Warn("a migration waits for a lock; it lets traffic through, and tries again", "migration", f.name, "waits_for", awaited)
			said = awaited
		}
		if wait.Pause(ctx, pause, nil); ctx.Err() != nil {
			return fmt.Errorf("gave up waiting for %s; end the transaction that holds it, and migrate again: %w", awaited, ctx.Err())
		}
	}
}

// watch runs work, and names the latest lock that it was seen to wait for.
func (r run) watch(ctx context.Context, tx *sql.Tx, work func(*sql.Tx) error) (string, error) {
	var pid int
	if err := tx.QueryRowContext(ctx, `SELECT pg_backend_pid()`).Scan(&pid); err != nil {
		return "", err
	}
	watching, stop := context.WithCancel(ctx)
	seen := make(chan string, 1)
	go func() {
		var awaited string
		for ; watching.Err() == nil; wait.Pause(watching, lockWait/4, nil) {
			_ = r.db.QueryRowContext(watching, `
				SELECT format('a lock on %s, held by process %s', coalesce(relation::regclass::text, 'a row or another object'), array_to_string(pids, ', '))
				FROM pg_locks, pg_blocking_pids($1) AS pids WHERE pid = $1 AND NOT granted AND pids <> '{}'`, pid).Scan(&awaited)
		}
		seen <- awaited
	}()
	err := work(tx)
	stop()
	return <-seen, err
}

// inTurn holds goose's lock while up runs. A transaction holds it, because
// behind a pooler the lock of a session would never be given back.
func (r run) inTurn(ctx context.Context, up func() error) error {
	if r.db.Stats().MaxOpenConnections == 1 { // up needs a connection too
		r.db.SetMaxOpenConns(2)
		defer r.db.SetMaxOpenConns(1)
	}
	for tries, locked := 1, false; ; tries++ {
		err := pgtx.Run(ctx, r.db, `SET LOCAL idle_in_transaction_session_timeout = 0`, func(tx *sql.Tx) error {
			if err := tx.QueryRowContext(ctx, fmt.Sprintf(`SELECT pg_try_advisory_xact_lock(%d)`, lock.DefaultLockID)).Scan(&locked); !locked {
				return err
			}
			return up()
		})
		if locked || err != nil {
			return err
		}
		if tries == 40 {
			r.Log.Warn("another process is migrating this database; waiting for it")
		}
		wait.Pause(ctx, limits.Poll/20, nil)
	}
}
