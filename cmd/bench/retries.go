package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// The cases of the part "retries". Each is a drain with the plain handlers.
const (
	clean       = "nothing fails"
	otherBonus  = "nothing fails, the other program"
	poisoned    = "one in 1,000 fails"
	withRetries = "100,000 retries wait"
	withTimers  = "100,000 timers wait"

	retriesDrain  = "drain, "
	retriesStatus = "status, "
	retriesMemory = "peak memory, "
)

// poison starts the id of a user whose welcome bonus always fails.
const poison = "ffffffff"

// The waiting rows are written directly, as a handler would have left them: to fail so many takes minutes.
const (
	seedRetries = `
		WITH kept AS (
			INSERT INTO ledger_inbox (size, id, source, digest, topic, type, subject, payload)
			SELECT 300, n, '/registration', '', 'user.registered', 'user.registered', gen_random_uuid(), repeat('x', 300)::bytea
			FROM generate_series(1, $1) n RETURNING number, subject
		)
		INSERT INTO ledger_queue (consumer, inbox, subject, in_doubt, due_at, attempts, failures, cause, last_error)
		SELECT 'welcome-bonus@1', number, subject, false, now() + interval '1 day', 1, 1, 'failed', 'a bug' FROM kept`
	seedTimers = `
		INSERT INTO outbox_timers (due_at, topic, subject, traceparent, payload)
		SELECT now() + interval '1 day', 'bonus.expired', gen_random_uuid(), '', repeat('x', 300)::bytea
		FROM generate_series(1, $1)`
)

type retriesCase struct {
	name, seed string
}

// retries asks what failing messages, and those that wait, cost the others.
func (b *bench) retries(ctx context.Context) error {
	cases := []retriesCase{{name: clean}, {name: poisoned}, {withRetries, seedRetries}, {withTimers, seedTimers}}
	if b.Against != "" {
		cases = append([]retriesCase{{name: otherBonus}}, cases...)
	}
	for _, c := range cases {
		if err := b.withSite(ctx, func(s *site) error { return s.drainCase(ctx, c) }); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (s *site) drainCase(ctx context.Context, c retriesCase) error {
	if c.name == otherBonus {
		s.programs = s.Against
	}
	count := 30_000 / s.Shrink
	if err := s.prepareCase(ctx, c); err != nil {
		return err
	}
	b, err := s.openBus(ctx)
	if err != nil {
		return err
	}
	bad, err := fillWithPoison(b, count, c.name == poisoned)
	if err != nil {
		return err
	}
	if err := s.quiesce(ctx); err != nil {
		return err
	}
	p, err := s.serve(ctx, "bonus")
	if err != nil {
		return err
	}

	perSecond, err := rate(ctx, count-bad, func() (bool, error) {
		if acked, err := emptied(ctx, b)(); !acked || err != nil {
			return false, err
		}
		return postgres.One[bool](ctx, s.db, `
			SELECT (SELECT count(*) FROM balances WHERE balance = 50) = $1 AND (SELECT count(*) FROM members_v1) = $2`,
			count-bad, count)
	})
	if err != nil {
		return err
	}
	s.report.add(retriesDrain+c.name, "events/s", perSecond)
	if c.name == otherBonus || c.name == poisoned {
		return nil
	}
	if err := s.timeStatus(ctx, p, c.name); err != nil {
		return err
	}
	s.report.add(retriesMemory+c.name, "MB", p.peakMegabytes())
	return nil
}

// prepareCase gives every case the constraint that the poison breaks, so that each pays for its check.
func (s *site) prepareCase(ctx context.Context, c retriesCase) error {
	if err := s.migrate(ctx, "bonus"); err != nil {
		return err
	}
	err := postgres.Exec(ctx, s.db,
		`ALTER TABLE users_who_received_bonus ADD CHECK (user_id < '`+poison+`-0000-0000-0000-000000000000')`)
	if err != nil || c.seed == "" {
		return err
	}
	return postgres.Exec(ctx, s.db, c.seed, 100_000/s.Shrink)
}

// fillWithPoison poisons one message of each batch, at another place each time, and says how many that were.
func fillWithPoison(publisher message.Publisher, count int, poisons bool) (bad int, _ error) {
	err := generate(count, func(batch []*message.Message) error {
		if poisons {
			payload, err := newEvent(poison + events.NewID()[len(poison):])
			if err != nil {
				return err
			}
			bad++
			batch[bad*617%len(batch)].Payload = payload
		}
		return publisher.Publish(topic, batch...)
	})
	return bad, err
}

// timeStatus asks for the status of the ledger and of the outbox, 300 times.
func (s *site) timeStatus(ctx context.Context, p *program, name string) error {
	var milliseconds []float64
	for range 300 {
		began := time.Now()
		if _, err := web.Get[ledger.Overview](ctx, p.Client, "/admin/status"); err != nil {
			return err
		}
		if _, err := web.Get[outbox.Status](ctx, p.Client, "/admin/outbox"); err != nil {
			return err
		}
		milliseconds = append(milliseconds, time.Since(began).Seconds()*1000)
	}
	s.report.add(retriesStatus+name, "ms", quantile(milliseconds, 0.5))
	return nil
}

func (r *report) judgeRetries() {
	of := r.median
	r.atLeast("drain, "+poisoned+" / "+clean, of(retriesDrain+poisoned)/of(retriesDrain+clean), 0.5)
	r.atLeast("drain / the other program's", of(retriesDrain+clean)/of(retriesDrain+otherBonus), 0.9)
	for _, waiting := range []string{withRetries, withTimers} {
		r.atLeast("drain, "+waiting+" / none", of(retriesDrain+waiting)/of(retriesDrain+clean), 0.8)
		r.atMost("status, "+waiting+" / none", of(retriesStatus+waiting)/of(retriesStatus+clean), 1.2)
		r.atMost(retriesMemory+waiting+", MB", of(retriesMemory+waiting), 64)
	}
}
