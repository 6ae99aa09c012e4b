package ledger

import (
	"context"
	"database/sql"
	"net/url"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// PastOperation is an entry in the list of what operators have done.
type PastOperation struct {
	Number int64 `json:"number"`
	operation.Operation
}

// RecordOperation adds an operation to that list, once.
func RecordOperation(ctx context.Context, q postgres.Querier, o operation.Operation) error {
	return postgres.Exec(ctx, q, `
		INSERT INTO ledger_operations (id, kind, detail, who, reason, at)
		SELECT $1::uuid, $2, $3, $4, $5, $6 WHERE NOT EXISTS (SELECT FROM ledger_operations WHERE id = $1)
		ON CONFLICT (id) DO NOTHING`, o.ID, o.Kind, o.Detail, o.By, o.Reason, o.At)
}

// operationTime keeps a sender's time, which was once stored unchecked, within the years that JSON can write.
const operationTime = `least(at, '9999-01-01Z')`

func (l *Ledger) operations(ctx context.Context, _ url.Values, window httpapi.Window) ([]PastOperation, error) {
	return postgres.Select[PastOperation](ctx, l.db, `
		SELECT number, id, kind, detail, who, reason, `+operationTime+` FROM ledger_operations
		WHERE number > $1 ORDER BY number LIMIT $2`, window.After, window.Limit)
}

// runOperation commits a change together with the record of who asked for it.
func (l *Ledger) runOperation(
	ctx context.Context, r operation.Request, kind, detail string, change func(*sql.Tx, operation.Operation) error,
) (operation.Operation, error) {
	op, err := r.Begin(kind, detail)
	if err != nil {
		return op, err
	}
	return op, postgres.InTx(ctx, l.db, func(tx *sql.Tx) error {
		if err := change(tx, op); err != nil {
			return err
		}
		return RecordOperation(ctx, tx, op)
	})
}
