package migrate

import (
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

// longestPause is where the pause between two tries stops doubling.
const longestPause = 2 * time.Second

// patiently commits work. All traffic that needs a table queues behind a wait for that table's
// lock. So work waits only briefly. Then it rolls back, lets the traffic through, and tries again.
func patiently(ctx context.Context, conn *sql.Conn, work func(*sql.Tx) error) error {
	first := fmt.Sprintf(`SET LOCAL lock_timeout = %d; SET LOCAL application_name = '%s'`,
		limits.TableLockWait.Milliseconds(), applicationName)
	for pause := limits.TableLockWait; ; pause = min(2*pause, longestPause) {
		err := pgtx.Run(ctx, conn, first, work)
		if code := pgerr.Code(err); code != "55P03" && code != "40P01" { // a lock timeout, a deadlock
			return err
		}
		wait.Pause(ctx, pause, nil)
	}
}

// inTurn holds goose's lock while up runs. A transaction holds it, because
// behind a pooler the lock of a session would never be given back.
func (r run) inTurn(ctx context.Context, up func() error) error {
	if r.db.Stats().MaxOpenConnections == 1 { // up needs a connection too
		r.db.SetMaxOpenConns(2)
		defer r.db.SetMaxOpenConns(1)
	}
	tryLock := fmt.Sprintf(`SELECT pg_try_advisory_xact_lock(%d)`, lock.DefaultLockID)
	for tries := 1; ; tries++ {
		var locked bool
		err := pgtx.Run(ctx, r.db, `SET LOCAL idle_in_transaction_session_timeout = 0`, func(tx *sql.Tx) error {
			err := tx.QueryRowContext(ctx, tryLock).Scan(&locked)
			if err != nil || !locked {
				return err
			}
			// With pgx, that query keeps its snapshot until the next statement.
			// CREATE INDEX CONCURRENTLY would wait for it for ever.
			if _, err := tx.ExecContext(ctx, `SELECT`); err != nil {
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
