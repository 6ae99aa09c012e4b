package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Resolve is an owner's word on a call whose outcome was unknown.
type Resolve struct {
	Number            int64  `json:"number" arg:"" optional:"" help:"The item's number. Without it, a filter chooses among the external calls."`
	As                string `json:"as" required:"" enum:"sent,not-sent" placeholder:"sent|not-sent" help:"What the receiver's own records say. not-sent lets the call be tried again."`
	operation.Request `embed:""`
}

func (l *Ledger) resolve(ctx context.Context, r Resolve) (operation.Operation, error) {
	if r.As != "sent" && r.As != "not-sent" {
		return operation.Operation{}, problem.Invalid("as must be sent or not-sent")
	}
	detail := fmt.Sprintf("item %d as %s", r.Number, r.As)
	return l.runOperation(ctx, r.Request, "resolve", detail, func(tx *sql.Tx, op operation.Operation) error {
		return l.resolveItems(ctx, tx, []int64{r.Number}, r.As, op)
	})
}

func (l *Ledger) resolveItems(
	ctx context.Context, tx *sql.Tx, numbers []int64, as string, op operation.Operation,
) error {
	if as == "sent" {
		intents, err := settleCalls(ctx, tx, numbers, "sent")
		if err != nil {
			return err
		}
		return appendOutcome(ctx, tx, intents, AlreadyPresent, "resolved as sent", &op.ID)
	}

	for _, c := range l.consumers {
		c.breaker.reset()
	}
	intents, err := settleCalls(ctx, tx, numbers, "pending")
	if err != nil {
		return err
	}
	return appendOutcome(ctx, tx, intents, Recorded, "resolved as not sent: the intent to call was renewed", &op.ID)
}

// settleCalls closes parked items, puts their intents into a state, and returns those.
func settleCalls(ctx context.Context, tx *sql.Tx, numbers []int64, state string) ([]int64, error) {
	intents, err := postgres.Select[int64](ctx, tx, `
		WITH item AS (
			UPDATE ledger_parked SET state = 'settled'
			WHERE number = ANY ($1) AND state = 'open' AND intent IS NOT NULL RETURNING intent
		)
		UPDATE ledger_intents SET state = $2, due_at = now() WHERE number = ANY (ARRAY(TABLE item)) RETURNING number`,
		postgres.List(numbers), state)
	if err != nil {
		return nil, err
	}
	if len(intents) == 0 {
		return nil, problem.Conflict("item " + formatNumbers(numbers) +
			" is not an open external call; other items are replayed or discarded")
	}
	return intents, nil
}
