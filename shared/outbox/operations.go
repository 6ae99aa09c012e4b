package outbox

import (
	"context"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// keepOperations keeps the list of what operators have done, for a service that has no ledger to keep it.
func (o *Outbox) keepOperations() {
	o.Record = func(ctx context.Context, q postgres.Querier, op operation.Operation) error {
		return postgres.Exec(ctx, q, `
			INSERT INTO outbox_operations (id, kind, detail, who, reason, at)
			SELECT $1::uuid, $2, $3, $4, $5, $6 WHERE NOT EXISTS (SELECT FROM outbox_operations WHERE id = $1)`,
			op.ID, op.Kind, op.Detail, op.By, op.Reason, op.At)
	}
	o.Admin.GET("/operations", web.Paged(func(op pastOperation) int64 { return op.Number }, o.operations))
}

type pastOperation struct {
	Number int64 `json:"number"`
	operation.Operation
}

func (o *Outbox) operations(ctx context.Context, _ echo.Context, window web.Window) ([]pastOperation, error) {
	return postgres.Select[pastOperation](ctx, o.DB, `
		SELECT number, id, kind, detail, who, reason, at FROM outbox_operations WHERE number > $1 ORDER BY number LIMIT $2`,
		window.After, window.Limit)
}
