package main

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// intake registers as fast as it can: straight into PostgreSQL, and through both services.
func (b *bench) intake(ctx context.Context) error {
	for _, measure := range []func(*site, context.Context) error{
		(*site).intakeDirect,
		(*site).intakeWithoutBonus,
		(*site).intakeServices,
	} {
		if err := b.withSite(ctx, func(s *site) error { return measure(s, ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) intakeDirect(ctx context.Context) error {
	db, err := s.registrationDB(ctx)
	if err != nil {
		return err
	}
	addToOutbox := func(tx *sql.Tx, user string, payload []byte) error {
		return postgres.Exec(ctx, tx, `
			INSERT INTO outbox (topic, subject, traceparent, payload) VALUES ($1, lower($2), $3, $4)`,
			topic, user, "", payload)
	}
	_, err = s.flood(ctx, intakeDirect, func() (string, error) { return saveUser(ctx, db, addToOutbox) })
	return err
}

func (s *site) intakeWithoutBonus(ctx context.Context) error {
	front, err := s.serve(ctx, "registration")
	if err != nil {
		return err
	}
	_, err = s.flood(ctx, "register, with bonus not running", func() (string, error) {
		return register(ctx, front.Client)
	})
	return err
}

func (s *site) intakeServices(ctx context.Context) error {
	front, back, err := s.serveBoth(ctx)
	if err != nil {
		return err
	}
	users, err := s.flood(ctx, intakeServices, func() (string, error) { return register(ctx, front.Client) })
	if err != nil {
		return err
	}

	left, err := backlog(ctx, front, back)
	if err != nil {
		return err
	}
	s.report.add("backlog when that load ends", "messages", float64(left))

	_, err = rate(ctx, 0, func() (bool, error) {
		left, err := backlog(ctx, front, back)
		return left == 0, err
	})
	if err != nil {
		return err
	}
	return s.verify(ctx, users, true)
}

// backlog counts the messages that registration has not sent, or bonus has not handled.
func backlog(ctx context.Context, front, back *program) (int64, error) {
	sender, err := web.Get[outbox.Status](ctx, front.Client, "/admin/outbox")
	if err != nil {
		return 0, err
	}
	receiver, err := web.Get[ledger.Status](ctx, back.Client, "/admin/status")
	if err != nil {
		return 0, err
	}
	return sender.Unsent + receiver.Backlog, nil
}

func (s *site) flood(ctx context.Context, name string, once func() (string, error)) (int, error) {
	if err := s.quiesce(ctx); err != nil {
		return 0, err
	}

	var group errgroup.Group
	var count atomic.Int64
	duration := 10 * time.Second / time.Duration(s.Shrink)
	began := time.Now()
	for range 32 {
		group.Go(func() error {
			for time.Since(began) < duration {
				if _, err := once(); err != nil {
					return err
				}
				count.Add(1)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}

	s.report.add(name, "users/s", float64(count.Load())/time.Since(began).Seconds())
	return int(count.Load()), nil
}
