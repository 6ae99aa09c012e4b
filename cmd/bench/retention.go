package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// retention times the notice of a restore, forget and prune, and weighs all three databases before and after the prune.
func (b *bench) retention(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		users := 1_000_000 / b.Shrink
		front, back, err := s.populate(ctx, users, "event")
		if err != nil {
			return err
		}
		if err := s.verify(ctx, users, true); err != nil {
			return err
		}
		if err := compareWithFew(ctx, populated{site: s, front: front, back: back}); err != nil {
			return err
		}
		if err := s.weigh(ctx, users, sizeBefore); err != nil {
			return err
		}

		if err := s.prune(ctx, "registration", front); err != nil {
			return err
		}
		if err := s.prune(ctx, "bonus", back); err != nil {
			return err
		}
		b.report.add(memoryAfterPrune, "MB", max(front.peakMegabytes(), back.peakMegabytes()))
		return s.weigh(ctx, users, sizeAfter)
	})
}

// compareWithFew times what must take no longer among many users than among few.
func compareWithFew(ctx context.Context, many populated) error {
	return many.withSite(ctx, func(s *site) error {
		front, back, err := s.populate(ctx, 10_000/s.Shrink, "event")
		if err != nil {
			return err
		}
		few := populated{site: s, front: front, back: back}
		if err := forget(ctx, few, many); err != nil {
			return err
		}
		return notice(ctx, few, many)
	})
}

func (s *site) prune(ctx context.Context, name string, service *program) error {
	began := time.Now()
	request := retention.Prune{OlderThan: retention.Age(time.Millisecond), Request: why}
	if _, err := web.RunJob[retention.Pruned](ctx, service.Client, "/admin/prune", request, nil); err != nil {
		return fmt.Errorf("%s prune: %w", name, err)
	}
	s.report.add(name+" prune at "+large, "s", time.Since(began).Seconds())
	return nil
}

// weigh packs the tables first, since PostgreSQL keeps the space of deleted rows for new ones.
// Only some clients send an Idempotency-Key, so its row is weighed apart.
func (s *site) weigh(ctx context.Context, users int, name string) error {
	var all, keys float64
	for _, database := range []string{"registration", "bonus", "bus"} {
		db, err := s.open(ctx, database)
		if err != nil {
			return err
		}
		db.SetMaxOpenConns(1)
		for _, statement := range []string{`SET statement_timeout = 0`, `VACUUM FULL`} {
			if err := postgres.Exec(ctx, db, statement); err != nil {
				return err
			}
		}
		size, err := postgres.One[struct{ Rest, Keys float64 }](ctx, db, `
			SELECT sum(size) FILTER (WHERE relname <> 'idempotency_keys'),
			       coalesce(sum(size) FILTER (WHERE relname = 'idempotency_keys'), 0)
			FROM pg_stat_user_tables, pg_total_relation_size(relid) size`)
		if err != nil {
			return err
		}
		s.report.add(name+": "+database, "bytes/user", size.Rest/float64(users))
		all += size.Rest
		keys += size.Keys
	}
	s.report.add(name, "bytes/user", all/float64(users))
	s.report.add(name+": an Idempotency-Key", "bytes", keys/float64(users))
	return nil
}
