package service

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// A restored bus has the messages that were swept since its backup. So all forgotten users are swept again.

func noteSwept(ctx context.Context, q postgres.Querier, topic string, position int64) error {
	return postgres.Exec(ctx, q, `
		INSERT INTO service_sweeps VALUES ($1, $2) ON CONFLICT (topic) DO UPDATE SET position = $2`, topic, position)
}

// sweepIfRestored looks where the latest sweep has erased a message. Nothing else may have happened since the backup.
func (s *Service) sweepIfRestored(ctx context.Context) error {
	type erased struct {
		Topic    string
		Position int64
	}
	all, err := postgres.Select[erased](ctx, s.DB, `SELECT topic, position FROM service_sweeps`)
	if err != nil {
		return err
	}
	for _, e := range all {
		isStillErased, err := s.isErased(ctx, e.Topic, e.Position)
		if err != nil {
			return err
		}
		if !isStillErased {
			return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error { return s.definition.askToSweepAll(ctx, tx) })
		}
	}
	return nil
}

func (s *Service) isErased(ctx context.Context, topic string, position int64) (bool, error) {
	ctx, cancel := askingBus(ctx)
	defer cancel()
	head, err := s.Bus.Head(ctx, topic)
	if err != nil || head < position {
		return false, err
	}
	there, err := s.Bus.Read(ctx, topic, position-1, position)
	return len(there) == 0, err
}

func (d Definition) askToSweepAll(ctx context.Context, tx *sql.Tx) error {
	if err := postgres.Exec(ctx, tx, `DELETE FROM service_sweeps`); err != nil || len(d.PersonalTopics) == 0 {
		return err
	}
	forgotten := `SELECT subject FROM outbox_forgotten`
	if d.announcesForgetting() {
		forgotten += ` UNION SELECT subject FROM outbox WHERE topic = '` + events.UserForgottenType + `'`
	}
	if d.hasLedger() {
		forgotten += ` UNION SELECT subject FROM ledger_forgotten`
	}
	return postgres.Exec(ctx, tx, `INSERT INTO outbox_sweeps (subject) `+forgotten)
}
