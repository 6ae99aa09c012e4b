package service

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// losses are what the comparisons have found, and what is not mended.
type losses struct {
	ownWaiting bool  // some of the service's own messages have yet to be put back
	ownPruned  int64 // own messages that the database may have lost, and that the bus has pruned
	gaps       []gap
	next       []gap // those of them that this replica can read now
}

func (s *Service) readLosses(ctx context.Context, q postgres.Querier) (losses, error) {
	type own struct {
		Waiting bool
		Pruned  int64
	}
	o, err := postgres.One[own](ctx, q, `
		SELECT EXISTS (SELECT FROM outbox_lost WHERE NOT for_good), (SELECT coalesce(sum(pruned), 0) FROM outbox_topics)`)
	if err != nil {
		return losses{}, err
	}
	l := losses{ownWaiting: o.Waiting, ownPruned: o.Pruned}
	l.gaps, err = s.readGaps(ctx, q)
	for _, g := range l.gaps {
		if g.isWaiting() && slices.Contains(s.readTopics(), g.Topic) && !s.isHeld(g.Topic) {
			l.next = append(l.next, g)
		}
	}
	return l, err
}

func (l losses) canBeMended() bool { return l.ownWaiting || len(l.next) > 0 }

func (l losses) anyPruned() bool {
	return l.ownPruned > 0 || slices.ContainsFunc(l.gaps, func(g gap) bool { return g.Pruned > 0 })
}

// whyOnlyReport is empty unless catching up could do more harm than the loss.
func (s *Service) whyOnlyReport(ctx context.Context, q postgres.Querier, st standing, l losses) (string, error) {
	switch {
	case s.OnlyReport:
		return "recovery is set to report", nil
	case slices.ContainsFunc(l.gaps, func(g gap) bool { return g.IsForeign }):
		return "the database is empty, or belongs to another bus", nil
	case st.GaveUp:
		return "that keeps happening, so another database may be using the name " + s.Name + " on this bus", nil
	}
	contract, err := s.unguardedContract(ctx, q)
	if err != nil || contract == "" {
		return "", err
	}
	return contract + " checks no receipts, and could act twice", nil
}

// unguardedContract names one that is not retired, if there is any.
func (s *Service) unguardedContract(ctx context.Context, q postgres.Querier) (string, error) {
	if s.Ledger == nil {
		return "", nil
	}
	return postgres.One[string](ctx, q,
		`SELECT coalesce(min(name), '') FROM ledger_contracts WHERE unguarded AND retired_at IS NULL`)
}

// decide begins a catch-up if there is something to mend, and ends this replica's if there is no more.
func (s *Service) decide(ctx context.Context) error {
	var began bool
	err := postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		st, l, err := s.lockUnlessWell(ctx, tx)
		if err != nil || isWell(st, l) {
			return err
		}
		why, err := s.whyOnlyReport(ctx, tx, st, l)
		if err != nil {
			return err
		}
		acts := why == ""
		err = postgres.Exec(ctx, tx, `UPDATE service_recovery SET stuck = $1, gave_up = gave_up AND $2`,
			acts && l.anyPruned(), l.canBeMended())
		if err != nil {
			return err
		}
		switch {
		case !acts || !l.canBeMended():
			return s.endCatchUp(ctx, tx)
		case !st.CatchingUp:
			began, err = s.beginCatchUp(ctx, tx, l)
		}
		return err
	})
	if err == nil && began {
		s.Log.Warn("the database is behind the bus, as after a restore; catching up")
		s.recovery.wasClosed.Store(true)
		wait.Wake(s.recovery.wake)
	}
	return err
}

func isWell(st standing, l losses) bool {
	return !st.CatchingUp && !st.Stuck && !st.GaveUp && !l.canBeMended() && !l.anyPruned()
}

// lockUnlessWell spares a healthy service the write that a lock is.
func (s *Service) lockUnlessWell(ctx context.Context, tx *sql.Tx) (standing, losses, error) {
	st, l, err := s.readStandingAndLosses(ctx, tx)
	if err != nil || isWell(st, l) {
		return st, l, err
	}
	if err := postgres.Exec(ctx, tx, `SELECT FROM service_recovery FOR UPDATE`); err != nil {
		return st, l, err
	}
	return s.readStandingAndLosses(ctx, tx)
}

func (s *Service) readStandingAndLosses(ctx context.Context, q postgres.Querier) (standing, losses, error) {
	st, err := readStanding(ctx, q)
	if err != nil {
		return standing{}, losses{}, err
	}
	l, err := s.readLosses(ctx, q)
	return st, l, err
}

// beginCatchUp gives up instead if losses keep coming back. Two environments on one bus would never stop.
func (s *Service) beginCatchUp(ctx context.Context, tx *sql.Tx, l losses) (began bool, _ error) {
	gaveUp, err := postgres.One[bool](ctx, tx, `
		UPDATE service_recovery SET in_a_row = next, gave_up = next > $1, began_at = now()
		FROM (SELECT CASE WHEN began_at > now() - make_interval(secs => $2) THEN in_a_row + 1 ELSE 1 END AS next
		      FROM service_recovery) counted
		RETURNING gave_up`, limits.CatchUpsInARow, limits.CatchUpsApart.Seconds())
	if err != nil || gaveUp {
		return false, err
	}
	topics, err := postgres.Select[string](ctx, tx, `SELECT DISTINCT topic FROM outbox_lost WHERE NOT for_good ORDER BY 1`)
	if err != nil {
		return false, err
	}
	for _, g := range l.next {
		topics = append(topics, g.Topic)
	}
	why := operation.Request{By: s.Name, Reason: "the database was behind the bus"}
	op, err := why.Begin("recover", strings.Join(topics, ", "))
	if err != nil {
		return false, err
	}
	if err := s.Record(ctx, tx, op); err != nil {
		return false, err
	}
	if s.Ledger != nil {
		if err := doubtCalls(ctx, tx); err != nil {
			return false, err
		}
	}
	return true, postgres.Exec(ctx, tx, `
		UPDATE service_recovery SET operation = $1, failing = false, holder = $2, lease_until = `+leaseEnd,
		op.ID, s.recovery.replica)
}

// endCatchUp leaves another replica's alone: that one may read a topic which this one does not.
func (s *Service) endCatchUp(ctx context.Context, tx *sql.Tx) error {
	return postgres.Exec(ctx, tx, `
		UPDATE service_recovery SET operation = NULL, failing = false WHERE `+leaseIsOurs, s.recovery.replica)
}
