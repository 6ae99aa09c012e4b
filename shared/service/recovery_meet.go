package service

import (
	"context"
	"database/sql"
	"errors"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// meetServer returns the database's standing. On a server that the service has not met, it first compares
// the database with the bus. If that takes long, it leaves a doubt, and the watcher tries again.
func (s *Service) meetServer(ctx context.Context) (standing, error) {
	ctx, cancel := context.WithTimeout(pgtx.WithGuard(ctx, pgtx.Guard{}), limits.RequestTime)
	defer cancel()
	st, err := readStanding(ctx, s.DB)
	if err != nil || st.IsMet {
		return st, err
	}
	select {
	case s.recovery.meeting <- struct{}{}:
		defer func() { <-s.recovery.meeting }()
	case <-ctx.Done():
		return standing{}, ctx.Err()
	}
	st, err = readStanding(ctx, s.DB)
	if err != nil || st.IsMet {
		return st, err
	}
	if err := s.meet(s.onlyOn(ctx, st.Server), st); err != nil {
		return standing{}, err
	}
	return readStanding(ctx, s.DB)
}

func (s *Service) meet(ctx context.Context, st standing) error {
	identity, err := s.readIdentity(ctx)
	if err != nil {
		return err
	}
	d := doubtOn(st, identity)
	err = postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error { // another server explains another loss
		return postgres.Exec(ctx, tx, `UPDATE service_recovery SET in_a_row = 0, gave_up = false, lease_until = now()`)
	})
	if err != nil {
		return err
	}
	if s.compareQuickly(ctx, d) == nil {
		d = noDoubt
	}
	return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		return postgres.Exec(ctx, tx, `UPDATE service_recovery SET server = $1, identity = $2, doubt = $3`,
			st.Server, identity, d)
	})
}

// doubtOn is the doubt on a server that has not been met. One that was never settled stays.
func doubtOn(st standing, identity string) doubt {
	switch {
	case st.Identity == "" || st.Doubt == unmet:
		return unmet
	case st.Identity != identity || st.Doubt == replaced:
		return replaced
	default:
		return restarted
	}
}

// readIdentity is the same after a restart. It is another after a restore from a dump, or a failover.
func (s *Service) readIdentity(ctx context.Context) (string, error) {
	database, err := postgres.One[string](ctx, s.DB, `SELECT concat_ws(' ', `+thisDatabase+`) FROM service_recovery`)
	if err != nil {
		return "", err
	}
	// The name of a WAL file begins with the timeline, which each promotion raises.
	cluster, err := postgres.One[string](ctx, s.DB, `
		SELECT concat_ws(' ', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8)) FROM pg_control_system()`)
	if postgres.Transient(err) {
		return "", err
	}
	return database + " " + cluster, nil // on a server that withholds these, a failover looks like a restart
}

// compareQuickly is for callers whom others are waiting for.
func (s *Service) compareQuickly(ctx context.Context, d doubt) error {
	quick, cancel := context.WithTimeout(ctx, limits.CompareWait)
	defer cancel()
	err := s.findLosses(quick, d)
	return errors.Join(err, s.decide(ctx))
}

// compareNow is for work that must not act on an old comparison.
func (s *Service) compareNow(ctx context.Context) error {
	st, err := s.meetServer(ctx)
	if err != nil {
		return err
	}
	return s.compare(s.onlyOn(ctx, st.Server), st.Doubt)
}

// compareAtStart comes before the first request and the first batch. It says whether the bus has answered.
func (s *Service) compareAtStart(ctx context.Context) bool {
	before, err := readStanding(ctx, s.DB)
	if err != nil {
		return false
	}
	st, err := s.meetServer(ctx)
	switch {
	case err != nil:
		return false
	case st.Doubt == unmet && !s.definition.StaysOpen:
		// It may be a backup from before an upgrade. Nothing else keeps that closed, so this may take its time.
		ctx = s.onlyOn(ctx, st.Server)
		return s.compare(ctx, unmet) == nil && s.endDoubt(ctx, unmet) == nil
	case !before.IsMet: // and so it has just been compared
		return st.Doubt == noDoubt
	}
	return s.compareQuickly(s.onlyOn(ctx, st.Server), st.Doubt) == nil
}
