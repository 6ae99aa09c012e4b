package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// retention weighs all three databases before and after a prune, and times prune and forget.
func (b *bench) retention(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		users := 1_000_000 / b.Shrink
		front, back, user, err := s.populate(ctx, users)
		if err == nil {
			err = s.verify(ctx, users, true)
		}
		if err == nil {
			err = s.weigh(ctx, users, sizeBefore)
		}
		if err != nil {
			return err
		}
		why := operation.Request{Reason: "benchmark", By: "bench"}
		for _, job := range []struct {
			name string
			run  func(web.Client) error
		}{{"forget", func(c web.Client) error {
			_, err := web.RunJob[retention.Forgotten](ctx, c, "/admin/forget", retention.Forget{User: user, Request: why}, nil)
			return err
		}}, {"prune", func(c web.Client) error {
			_, err := web.RunJob[retention.Pruned](ctx, c, "/admin/prune", retention.Prune{OlderThan: retention.Age(time.Millisecond), Request: why}, nil)
			return err
		}}} {
			for i, p := range []*program{front, back} {
				began := time.Now()
				if err := job.run(p.Client); err != nil {
					return fmt.Errorf("%s: %w", job.name, err)
				}
				b.report.add([]string{"registration ", "bonus "}[i]+job.name+" at "+large, "s", time.Since(began).Seconds())
			}
		}
		b.report.add(memoryAfterPrune, "MB", max(front.peakMegabytes(), back.peakMegabytes()))
		return s.weigh(ctx, users, sizeAfter)
	})
}

// populate registers one user, copies that user's rows under new ids, and lets both services do the rest.
func (s *site) populate(ctx context.Context, users int) (front, back *program, user string, err error) {
	db, err := s.open(ctx, "registration")
	if err != nil {
		return nil, nil, "", err
	}
	if front, err = s.serve(ctx, "registration"); err == nil {
		first := front.Client
		first.Key = "first"
		user, err = register(ctx, first)
	}
	if err == nil {
		err = postgres.Exec(ctx, db, `SET statement_timeout = 0;
			WITH copies AS (
				SELECT id::text AS old, overlay(id::text PLACING lpad(to_hex(n), 12, '0') FROM 25) AS new FROM users, generate_series(2, `+fmt.Sprint(users)+`) n
			), people AS (
				INSERT INTO users (id, email, registered_at) SELECT new::uuid, new || '@example.com', now() FROM copies
			), answers AS (
				INSERT INTO idempotency_keys (key, scope, request, answer) SELECT new, scope, request, replace(answer, old, new) FROM copies, idempotency_keys
			)
			INSERT INTO outbox (topic, subject, traceparent, payload)
			SELECT topic, new, traceparent, convert_to(replace(replace(message, old, new), message::json ->> 'id', overlay(new PLACING 'e' FROM 25)), 'UTF8')
			FROM copies, outbox, convert_from(payload, 'UTF8') message`)
	}
	if err == nil {
		back, err = s.serve(ctx, "bonus", "--batch")
	}
	if err != nil {
		return nil, nil, "", err
	}
	b, err := s.openBus(ctx)
	if err == nil {
		_, err = rate(ctx, 0, func() (bool, error) {
			time.Sleep(time.Second)
			if status, err := web.Get[outbox.Status](ctx, front.Client, "/admin/outbox"); err != nil || status.Unsent > 0 {
				return false, err
			}
			return emptied(ctx, b)()
		})
	}
	return front, back, user, err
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
			SELECT sum(size) FILTER (WHERE relname <> 'idempotency_keys'), coalesce(sum(size) FILTER (WHERE relname = 'idempotency_keys'), 0)
			FROM pg_stat_user_tables, pg_total_relation_size(relid) size`)
		if err != nil {
			return err
		}
		s.report.add(name+": "+database, "bytes/user", size.Rest/float64(users))
		all, keys = all+size.Rest, keys+size.Keys
	}
	s.report.add(name, "bytes/user", all/float64(users))
	s.report.add(name+": an Idempotency-Key", "bytes", keys/float64(users))
	return nil
}
