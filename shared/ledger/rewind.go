package ledger

import (
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// rewind reads the bus again from its start. A message that has a receipt is skipped.
func (l *Ledger) rewind(ctx context.Context, r operation.Request) (operation.Operation, error) {
	overview, err := l.core.Overview(ctx, nil)
	if err != nil {
		return operation.Operation{}, err
	}
	for _, c := range overview.Contracts {
		if c.Unguarded && c.State != "retired" {
			return operation.Operation{}, problem.Conflict(
				"rewind refused: " + c.Consumer + " checks no receipts, so it would act on every message again; if it is gone for good, retire it")
		}
	}
	topics, err := l.core.Topics(ctx)
	if err != nil {
		return operation.Operation{}, err
	}
	op, err := r.Begin("rewind", strings.Join(topics, ", "))
	if err != nil {
		return op, err
	}
	err = postgres.InTx(ctx, l.s.DB, func(tx *sql.Tx) error {
		for _, topic := range topics {
			progress, err := l.s.Bus.Progress(ctx, l.s.Name, topic)
			if err == nil {
				err = l.catchUp(ctx, tx, topic, progress.Acked)
			}
			if err == nil {
				err = postgres.Exec(ctx, tx, `UPDATE ledger_positions SET rewind = $2, rewind_until = greatest(position, $3) WHERE topic = $1`,
					topic, op.ID, progress.Read)
			}
			if err != nil {
				return err
			}
		}
		return core.RecordOperation(ctx, tx, op)
	})
	for _, topic := range topics {
		if err == nil {
			err = l.s.Bus.Rewind(ctx, l.s.Name, topic)
		}
		if err == nil { // only now, so that a crash before this leaves the gap reported
			err = postgres.Exec(ctx, l.s.DB, `UPDATE ledger_positions SET gap = false WHERE topic = $1`, topic)
		}
	}
	return op, err
}
