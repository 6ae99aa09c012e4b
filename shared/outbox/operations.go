package outbox

import (
	"context"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// The outbox keeps the list of what operators have done for a sender that has no ledger to keep it.

// RecordOperation adds an operation to the outbox's list, once.
func RecordOperation(ctx context.Context, q postgres.Querier, op operation.Operation) error {
	return postgres.Exec(ctx, q, `
		INSERT INTO outbox_operations (id, kind, detail, who, reason, at)
		SELECT $1::uuid, $2, $3, $4, $5, $6 WHERE NOT EXISTS (SELECT FROM outbox_operations WHERE id = $1)`,
		op.ID, op.Kind, op.Detail, op.By, op.Reason, op.At)
}

// Operations returns at most limit entries of that list, with numbers above after.
func Operations(ctx context.Context, q postgres.Querier, after, limit int64) ([]ledger.PastOperation, error) {
	return postgres.Select[ledger.PastOperation](ctx, q, `
		SELECT number, id, kind, detail, who, reason, at FROM outbox_operations
		WHERE number > $1 ORDER BY number LIMIT $2`, after, limit)
}
