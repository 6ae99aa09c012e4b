package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

func register(ctx context.Context, client web.Client) (string, error) {
	form := registration.Form{Email: events.NewID() + "@example.com"}
	user, err := web.Post[registration.User](ctx, client, "/users", form)
	return user.ID, err
}

func (s *site) serveBoth(ctx context.Context) (front, back *program, err error) {
	front, err = s.serve(ctx, "registration")
	if err != nil {
		return nil, nil, err
	}
	back, err = s.serve(ctx, "bonus")
	return front, back, err
}

// latency times POST /users until the balance can be read, at 100 a second.
func (b *bench) latency(ctx context.Context) error {
	for _, name := range []string{latencyBonus, latencyStockFast, latencyStock} {
		if err := b.withSite(ctx, func(s *site) error { return s.latencyOf(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) latencyOf(ctx context.Context, name string) (err error) {
	var front *program
	switch name {
	case latencyBonus:
		front, _, err = s.serveBoth(ctx)
	case latencyStockFast:
		front, err = s.serveStock(ctx, 10*time.Millisecond)
	default:
		front, err = s.serveStock(ctx, 0)
	}
	if err != nil {
		return err
	}

	times := make([]float64, 1000/s.Shrink)
	group, running := errgroup.WithContext(ctx)
	ticks := time.Tick(10 * time.Millisecond)
	for i := range times {
		<-ticks
		group.Go(func() (err error) {
			times[i], err = s.untilVisible(running, front.Client)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	s.report.add(name+", median", "ms", quantile(times, 0.5))
	s.report.add(name+", p99", "ms", quantile(times, 0.99))
	return s.verify(ctx, len(times), true)
}

// untilVisible looks less often the longer it has waited, so that looking stays cheap.
func (s *site) untilVisible(ctx context.Context, client web.Client) (float64, error) {
	began := time.Now()
	user, err := register(ctx, client)
	if err != nil {
		return 0, err
	}
	for {
		time.Sleep(time.Since(began) / 20)
		visible, err := postgres.One[bool](ctx, s.db, `SELECT EXISTS (SELECT FROM balances WHERE user_id = $1)`, user)
		if err != nil {
			return 0, err
		}
		if visible {
			return milliseconds(began), nil
		}
	}
}

// serveStock is the same two hops on stock Watermill: an outbox topic, a forwarder, the bus, a handler.
func (s *site) serveStock(ctx context.Context, poll time.Duration) (*program, error) {
	p, err := s.newPeer(ctx)
	if err != nil {
		return nil, err
	}
	db, err := s.registrationDB(ctx)
	if err != nil {
		return nil, err
	}
	outbox, err := s.stockTopic(ctx, "registration", poll)
	if err != nil {
		return nil, err
	}
	bus, err := s.stockTopic(ctx, "bus", poll)
	if err != nil {
		return nil, err
	}

	if err := bus.consume(ctx, p.handle); err != nil {
		return nil, err
	}
	forward := func(_ context.Context, payload []byte) error {
		return bus.Publish(topic, message.NewMessage(events.NewID(), payload))
	}
	if err := outbox.consume(ctx, forward); err != nil {
		return nil, err
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := saveUser(r.Context(), db, addToStockOutbox)
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_ = json.NewEncoder(w).Encode(registration.User{ID: user})
	}))
	s.closers = append(s.closers, server.Close)
	return &program{Client: web.Client{URL: server.URL}}, nil
}

func addToStockOutbox(tx *sql.Tx, _ string, payload []byte) error {
	publisher, err := stockPublisher(tx)
	if err != nil {
		return err
	}
	return publisher.Publish(topic, message.NewMessage(events.NewID(), payload))
}

func (s *site) registrationDB(ctx context.Context) (*sql.DB, error) {
	if err := s.migrate(ctx, "registration"); err != nil {
		return nil, err
	}
	return s.open(ctx, "registration")
}

// saveUser is registration's transaction.
func saveUser(
	ctx context.Context, db *sql.DB, announce func(tx *sql.Tx, user string, payload []byte) error,
) (string, error) {
	user := events.NewID()
	payload, err := newEvent(user)
	if err != nil {
		return "", err
	}
	return user, postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		err := postgres.Exec(ctx, tx, `
			INSERT INTO users (id, email, name, referral_code, registered_at) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (email) DO NOTHING RETURNING registered_at`, user, user+"@example.com", nil, nil, time.Now())
		if err != nil {
			return err
		}
		return announce(tx, user, payload)
	})
}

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

// idle counts the transactions that an idle subscription makes on the bus.
func (b *bench) idle(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		if _, err := s.serve(ctx, "bonus"); err != nil {
			return err
		}
		db, err := s.open(ctx, "bus")
		if err != nil {
			return err
		}

		polls := map[string]bool{}
		began := time.Now().Add(time.Second)
		window := max(2*time.Second, 10*time.Second/time.Duration(b.Shrink))
		for time.Since(began) < window {
			err := postgres.Each(ctx, db, func(poll string) { polls[poll] = true }, `
				SELECT pid || ' ' || query_start FROM pg_stat_activity
				WHERE datname = current_database() AND query = 'COMMIT' AND query_start > $1`, began)
			if err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
		b.report.add(idlePolls, "a second", float64(len(polls))/time.Since(began).Seconds())
		return nil
	})
}
