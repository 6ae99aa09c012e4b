// Package pgtx begins transactions that state what they need. So they work on
// any pool, behind a pooler, and whatever the server's defaults are.
package pgtx

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Beginner is a pool or a connection.
type Beginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
}

// usual leaves it to the context to end a statement, and frees the locks of a
// process that freezes between two statements or half-way through a result.
var usual = fmt.Sprintf(`SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL jit = off;
	SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL tcp_user_timeout = %[1]d;`, limits.IdleInTransaction.Milliseconds())

// ByIndex is for our own queues and logs, which outgrow their statistics within
// seconds: a plan that suited the small table must still suit the large one.
const ByIndex = `SET LOCAL enable_seqscan = off;`

// Begin starts a transaction in which each statement sees what was committed
// before it began. first holds more statements to start with, which return no rows.
func Begin(ctx context.Context, db Beginner, first string) (*sql.Tx, error) {
	start := &start{statements: usual + Asked(ctx) + first}
	tx, err := db.BeginTx(context.WithValue(ctx, startKey{}, start), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil || start.taken {
		return tx, err
	}
	if _, err := tx.ExecContext(ctx, start.statements); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

type (
	startKey struct{}
	start    struct {
		statements string
		taken      bool
	}
)

// TakeStart lets a driver send a transaction's first statements with its BEGIN, which saves a round trip.
func TakeStart(ctx context.Context) string {
	start, begun := ctx.Value(startKey{}).(*start)
	if !begun {
		return ""
	}
	start.taken = true
	return start.statements
}

// Run commits what work did, or rolls it back if work fails.
func Run(ctx context.Context, db Beginner, first string, work func(*sql.Tx) error) error {
	tx, err := Begin(ctx, db, first)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// RunLocked is Run with a lock on a table, written as for LOCK. All who come
// later wait behind a wait for a lock, so it waits only briefly, and then tries again.
func RunLocked(ctx context.Context, db Beginner, lock string, work func(*sql.Tx) error) error {
	first := fmt.Sprintf(`SET LOCAL lock_timeout = %d; LOCK %s;`, limits.TableLockWait.Milliseconds(), lock)
	for began := time.Now(); ; wait.Pause(ctx, limits.TableLockWait, nil) {
		err := Run(ctx, db, first, work)
		if code := pgerr.Code(err); code != "55P03" && code != "40P01" { // a lock timeout, a deadlock
			return err
		}
		if table, _, _ := strings.Cut(lock, " "); time.Since(began) > limits.TransactionTime {
			return problem.Conflict("other transactions have kept " + table + " locked for " + limits.TransactionTime.String() + "; end them, and run this again")
		}
	}
}

// Writable fails unless the pool reaches a server that takes writes, which a standby does not.
func Writable(ctx context.Context, db Beginner) error {
	return Run(ctx, db, "", func(*sql.Tx) error { return nil }) // our connections begin READ WRITE
}

type firstKey struct{}

// With makes every transaction under the context start with these statements too.
func With(ctx context.Context, first string) context.Context {
	return context.WithValue(ctx, firstKey{}, first)
}

// Asked returns the statements from With.
func Asked(ctx context.Context) string {
	first, _ := ctx.Value(firstKey{}).(string)
	return first
}
