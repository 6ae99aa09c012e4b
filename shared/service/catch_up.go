package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

// One replica catches up, under a lease. Each step commits with its progress, so another can go on after a crash.
var (
	leaseEnd    = fmt.Sprintf(`now() + interval '%d ms'`, limits.ReplicaLease.Milliseconds())
	leaseIsOurs = `(holder = $1 OR lease_until <= now())`
)

// catchUp does nothing unless a catch-up has begun, and no other replica is at it.
func (s *Service) catchUp(ctx context.Context) error {
	for hasProgressed := false; ; hasProgressed = true {
		op, err := s.renewLease(ctx, hasProgressed)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.catchUpStep(ctx, op); err != nil {
			return errors.Join(err, s.noteFailing(ctx))
		}
	}
}

func (s *Service) renewLease(ctx context.Context, hasProgressed bool) (op operation.Operation, err error) {
	err = postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		op.ID, err = postgres.One[string](ctx, tx, `
			UPDATE service_recovery SET holder = $1, lease_until = `+leaseEnd+`, failing = failing AND NOT $2
			WHERE operation IS NOT NULL AND `+leaseIsOurs+` RETURNING operation`, s.recovery.replica, hasProgressed)
		return err
	})
	return op, err
}

// noteFailing tells the operator, and gives up the lease: another replica may do better. So does one that is stopped.
func (s *Service) noteFailing(ctx context.Context) error {
	isStopping := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Poll)
	defer cancel()
	return postgres.Exec(ctx, s.DB, `
		UPDATE service_recovery SET failing = NOT $2, lease_until = now() WHERE operation IS NOT NULL AND `+leaseIsOurs,
		s.recovery.replica, isStopping)
}

// catchUpStep takes the service's own events first, so that what the gaps bring does not take their versions.
func (s *Service) catchUpStep(ctx context.Context, op operation.Operation) error {
	l, err := s.readLosses(ctx, s.DB)
	switch {
	case err != nil:
		return err
	case l.ownWaiting:
		return s.putBackNext(ctx)
	case len(l.next) > 0:
		return s.rereadNext(ctx, l.next[0], op)
	}
	if err := s.decide(ctx); err != nil {
		return err
	}
	s.Log.Info("the database has caught up with all that the bus has")
	return nil
}

func (s *Service) putBackNext(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limits.TransactionTime)
	defer cancel()
	var failure error
	err := postgres.InTx(ctx, s.DB, func(tx *sql.Tx) (err error) {
		failure, err = outbox.PutBackLost(ctx, tx, func(e events.Envelope) (bool, error) { return s.putBack(ctx, tx, e) })
		return err
	})
	s.Outbox.Wake()
	return errors.Join(err, failure)
}

// rereadNext hands the ledger one batch of a gap. It takes nothing from the group, whose acks stay as they are.
func (s *Service) rereadNext(ctx context.Context, g gap, op operation.Operation) error {
	asking, cancel := askingBus(ctx)
	defer cancel()
	deliveries, err := s.Bus.Read(asking, g.Topic, g.Reread, g.Until)
	if err != nil {
		return err
	}
	pruned, err := s.Bus.Pruned(asking, g.Topic)
	if err != nil {
		return err
	}
	if len(deliveries) == 0 {
		return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error { return noteReread(ctx, tx, g, g.Until, pruned) })
	}

	messages := incoming(deliveries)
	for i := range messages {
		messages[i].Operation = &op
		messages[i].InDoubt = true
	}
	after := func(ctx context.Context, tx *sql.Tx) error {
		if err := advance(ctx, tx, g.Topic, deliveries); err != nil {
			return err
		}
		prunedBefore := min(pruned, deliveries[0].Position-1)
		return noteReread(ctx, tx, g, deliveries[len(deliveries)-1].Position, prunedBefore)
	}
	return s.Ledger.ReceiveBatch(ctx, ledger.Batch{Type: g.Topic, Messages: messages, After: after})
}

// noteReread ends a gap that is read, unless the bus had pruned some of it. pruned is a position.
func noteReread(ctx context.Context, tx *sql.Tx, g gap, reread, pruned int64) error {
	isWhole, err := postgres.Select[bool](ctx, tx, `
		INSERT INTO ledger_gaps AS g (topic, after, reread, until, pruned) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (topic) DO UPDATE SET reread = $3, until = coalesce(g.until, $4), pruned = g.pruned + $5
		WHERE coalesce(g.reread, g.after) = $2
		RETURNING reread >= until AND pruned = 0`,
		g.Topic, g.Reread, reread, g.Until, max(0, min(pruned, g.Until)-g.Reread))
	if err != nil || len(isWhole) == 0 || !isWhole[0] {
		return err
	}
	return endGap(ctx, tx, g.Topic)
}
