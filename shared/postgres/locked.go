package postgres

import (
	"context"
	"database/sql"

	"example.com/bonuslab/internal/pgtx"
)

// InLockedTx is InTx with a lock on a table, written as for LOCK: "accounts IN SHARE MODE".
// All who come later would queue behind a wait for that lock. So it waits only
// briefly, lets them through, and tries again. work may run more than once.
func InLockedTx(ctx context.Context, db Beginner, lock string, work func(*sql.Tx) error) error {
	return pgtx.RunLocked(ctx, db, lock, work)
}

// ByIndex makes the statements under a context use an index wherever there is one. It is for a
// table that outgrows its statistics within seconds, where the planner would choose to read it whole.
func ByIndex(ctx context.Context) context.Context { return pgtx.With(ctx, pgtx.ByIndex) }
