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

func begin(ctx context.Context, db Beginner, first string) (*sql.Tx, error) {
	offer := &start{statements: Usual + Asked(ctx) + first}
	tx, err := db.BeginTx(context.WithValue(ctx, startKey{}, offer), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	statements := setOptional + offer.statements
	if IsPlain(db) {
		statements = Asked(ctx) + first
	}
	if offer.taken || statements == "" {
		return tx, nil
	}
	if _, err := tx.ExecContext(ctx, statements); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

type startKey struct{}

type start struct {
	statements string
	taken      bool
}

// TakeStart lets a driver send a transaction's first statements with its BEGIN, which saves
// a round trip. optional is the server's answer to OptionalQuery.
func TakeStart(ctx context.Context, optional string) string {
	offer, begun := ctx.Value(startKey{}).(*start)
	if !begun {
		return ""
	}
	offer.taken = true
	return optional + offer.statements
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

// RunLocked is RunPatiently with a lock on a table, written as for LOCK.
func RunLocked(ctx context.Context, db Beginner, lock string, work func(*sql.Tx) error) error {
	table, _, _ := strings.Cut(lock, " ")
	return RunPatiently(ctx, db, `LOCK `+lock+`;`, table, work)
}

// RunPatiently is Run for work that takes locks which traffic needs. All who come later wait behind
// a wait for a lock, so it waits only briefly, and then tries again. what names the locked things, for its error.
func RunPatiently(ctx context.Context, db Beginner, first, what string, work func(*sql.Tx) error) error {
	first = fmt.Sprintf(`SET LOCAL lock_timeout = %d;`, limits.TableLockWait.Milliseconds()) + first
	began := time.Now()
	for {
		err := Run(ctx, db, first, work)
		code := pgerr.Code(err)
		if code != "55P03" && code != "40P01" { // a lock timeout, a deadlock
			return err
		}
		if time.Since(began) > limits.TransactionTime {
			return problem.Conflict("other transactions have kept " + what + " locked for " +
				limits.TransactionTime.String() + "; end them, and run this again")
		}
		wait.Pause(ctx, limits.TableLockWait, nil)
	}
}

// Writable fails unless the pool reaches a server that takes writes, which a standby does not.
func Writable(ctx context.Context, db Beginner) error {
	return Run(ctx, db, "", func(*sql.Tx) error { return nil }) // our connections begin READ WRITE
}
