package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// populate registers one user, copies that user's rows under new ids, and lets both services do the rest.
func (s *site) populate(ctx context.Context, users int, variant string) (front, back *program, err error) {
	front, err = s.serve(ctx, "registration", "--variant", variant)
	if err != nil {
		return nil, nil, err
	}
	withKey := front.Client
	withKey.Key = "first"
	if _, err := register(ctx, withKey); err != nil {
		return nil, nil, err
	}
	if err := s.copyUser(ctx, users); err != nil {
		return nil, nil, err
	}

	back, err = s.serve(ctx, "bonus", "--variant", variant, "--batch")
	if err != nil {
		return nil, nil, err
	}
	return front, back, settle(ctx, front, back)
}

// copyUser copies the rows of registration's only user, until there are that many users.
func (s *site) copyUser(ctx context.Context, users int) error {
	db, err := s.open(ctx, "registration")
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, db, `SET statement_timeout = 0;
		WITH copies AS (
			SELECT id::text AS old, overlay(id::text PLACING lpad(to_hex(n), 12, '0') FROM 25) AS new
			FROM users, generate_series(2, `+fmt.Sprint(users)+`) n
		), people AS (
			INSERT INTO users (id, email, registered_at) SELECT new::uuid, new || '@example.com', now() FROM copies
		), answers AS (
			INSERT INTO idempotency_keys (key, scope, request, subject, answer)
			SELECT new, scope, request, new, replace(answer, old, new) FROM copies, idempotency_keys
		)
		INSERT INTO outbox (topic, subject, traceparent, payload)
		SELECT topic, new, traceparent, convert_to(
			replace(replace(message, old, new), message::json ->> 'id', overlay(new PLACING 'e' FROM 25)), 'UTF8')
		FROM copies, outbox, convert_from(payload, 'UTF8') message`)
}

// settle waits until registration has sent everything, and bonus has handled it.
func settle(ctx context.Context, front, back *program) error {
	_, err := rate(ctx, 0, func() (bool, error) {
		time.Sleep(time.Second)
		sender, err := web.Get[outbox.Status](ctx, front.Client, "/admin/outbox")
		if err != nil || sender.Unsent > 0 {
			return false, err
		}
		receiver, err := web.Get[ledger.Status](ctx, back.Client, "/admin/status")
		return receiver.Backlog == 0, err
	})
	return err
}
