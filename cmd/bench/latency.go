package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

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
