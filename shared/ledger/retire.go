package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Retire says that a stopped contract will not run again, so that nothing more is queued for it.
type Retire struct {
	Consumer          string `json:"consumer" arg:"" help:"The contract, such as members@1."`
	Drop              bool   `json:"drop,omitzero" env:"-" help:"Go ahead although deliveries wait for it. Each is dropped, and leaves evidence."`
	operation.Request `embed:""`
}

// Retired is the result of Retire.
type Retired struct {
	operation.Operation
	Dropped int64 `json:"dropped"`
}

func (l *Ledger) retire(ctx context.Context, r Retire) (Retired, error) {
	name := contractAsTyped(r.Consumer)
	op, err := r.Begin("retire", name)
	if err != nil {
		return Retired{}, err
	}
	// The lock keeps a batch from adding to the queue after it has been counted.
	err = pgtx.RunLocked(ctx, l.db, betweenBatches, func(tx *sql.Tx) error {
		if err := markRetired(ctx, tx, name, r.Drop); err != nil {
			return err
		}
		return RecordOperation(ctx, tx, op)
	})
	if err != nil {
		return Retired{}, err
	}
	dropped, err := l.dropQueue(context.WithoutCancel(ctx), name, op) // a long one outlasts the request
	return Retired{Operation: op, Dropped: dropped}, err
}

func markRetired(ctx context.Context, tx *sql.Tx, name string, drop bool) error {
	type state struct {
		Live   bool
		Queued int64
	}
	s, err := postgres.One[state](ctx, tx, `
		UPDATE ledger_contracts c SET retired_at = coalesce(retired_at, now()) WHERE name = $1
		RETURNING `+isLive+`, (SELECT count(*) FROM ledger_queue WHERE consumer = $1)`, name)
	switch {
	case err != nil:
		return problem.IfNoRows(err, neverRan(name))
	case s.Live:
		return problem.Conflict(name + " is running; first restart every replica without it")
	case s.Queued > 0 && !drop:
		return problem.Conflict(fmt.Sprintf("retire refused: the queue of %s holds %s; "+
			"run the contract until that is empty, or give them up with --drop", name, text.Count(s.Queued, "message")))
	}
	return nil
}

// dropQueue turns each delivery into a row of evidence. It stops if the contract runs again.
func (l *Ledger) dropQueue(ctx context.Context, name string, op operation.Operation) (total int64, _ error) {
	for {
		dropped, err := postgres.One[int64](pgtx.With(ctx, pgtx.ByIndex), l.db, `
			WITH dropped AS (
				DELETE FROM ledger_queue WHERE consumer = $1 AND number = ANY (ARRAY(
					SELECT number FROM ledger_queue WHERE consumer = $1 ORDER BY number LIMIT $2))
				AND EXISTS (SELECT FROM ledger_contracts WHERE name = $1 AND retired_at IS NOT NULL)
				RETURNING number, inbox
			), evidence AS (
				INSERT INTO ledger_evidence (inbox, consumer, delivery_kind, decision, reason, operation)
				SELECT inbox, $1, coalesce((SELECT $4 FROM ledger_evidence WHERE inbox = d.inbox AND consumer = $1 LIMIT 1), $3),
				       $5, '', $6
				FROM dropped d ORDER BY number
			)
			SELECT count(*) FROM dropped`,
			name, limits.Listed, InitialDelivery, DuplicateDelivery, Dropped, op.ID)
		total += dropped
		if err != nil || dropped == 0 {
			return total, err
		}
	}
}
