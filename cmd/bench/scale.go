package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// scale asks whether anything gets slower as the tables grow. It runs the batch twins.
func (b *bench) scale(ctx context.Context) error {
	for _, size := range []scaleSize{
		{users: 10_000, label: small},
		{users: 100_000, label: medium, then: (*site).again},
		{users: 1_000_000, label: large, then: (*site).sweep},
	} {
		if err := b.withSite(ctx, func(s *site) error { return s.scaleTo(ctx, size) }); err != nil {
			return err
		}
	}
	return nil
}

type scaleSize struct {
	users int
	label string
	then  func(s *site, ctx context.Context, d drained, users int) error // unless nil, it follows the drain
}

func (s *site) scaleTo(ctx context.Context, size scaleSize) error {
	users := size.users / s.Shrink
	d, err := s.drainProgram(ctx, users, "--batch")
	if err != nil {
		return err
	}
	if size.label != small {
		s.report.add("drain "+size.label, "events/s", d.perSecond)
	}

	if size.label != medium {
		if err := s.lookUp(ctx, d.Client, size.label); err != nil {
			return err
		}
	}
	if size.then != nil {
		if err := size.then(s, ctx, d, users); err != nil {
			return err
		}
	}
	return s.verify(ctx, users, true)
}

// again delivers every message a second time, and then replays all into two new contracts.
func (s *site) again(ctx context.Context, first drained, users int) error {
	first.stop()
	if err := first.bus.Rewind(ctx, "bonus", topic); err != nil {
		return err
	}
	d, err := s.resume(ctx, first.bus, users, "--batch")
	if err != nil {
		return err
	}
	s.report.add(duplicates, "events/s", d.perSecond)

	d.stop()
	d, err = s.resume(ctx, d.bus, 0, "--batch", "--consumers", "welcome-bonus@2,members@2")
	if err != nil {
		return err
	}
	for consumer, want := range map[string]ledger.Decision{
		"members@2":       ledger.Recorded,
		"welcome-bonus@2": ledger.AlreadyPresent,
	} {
		began := time.Now()
		request := ledger.Replay{Consumer: consumer, All: true, Request: why}
		replayed, err := web.RunJob[ledger.Replayed](ctx, d.Client, "/admin/replay", request, nil)
		if err != nil || replayed.Decisions[want] != int64(users) {
			return fmt.Errorf("replay into %s gave %v: %w", consumer, replayed.Decisions, err)
		}
		s.report.add(replayInto+consumer, "events/s", float64(users)/time.Since(began).Seconds())
	}
	return nil
}

// sweep goes through every account, and then takes the process's peak memory.
func (s *site) sweep(ctx context.Context, d drained, users int) error {
	s.report.add(memory, "MB", d.peakMegabytes())
	for _, job := range []struct{ name, path string }{
		{"audit", "/admin/audit"},
		{"rebuild", "/admin/balances/rebuild"},
	} {
		began := time.Now()
		result, err := web.RunJob[bonus.Rebuilt](ctx, d.Client, job.path, struct{}{}, nil)
		if err != nil || result.Accounts != int64(users) {
			return fmt.Errorf("the %s saw %d accounts: %w", job.name, result.Accounts, err)
		}
		s.report.add(job.name+" "+large, "accounts/s", float64(users)/time.Since(began).Seconds())
	}
	s.report.add("peak memory after audit and rebuild", "MB", d.peakMegabytes())
	return nil
}

// lookUps are the routes that are timed. A user's id follows each path.
var lookUps = []struct{ name, path string }{
	{"balance", "/accounts/"},
	{"evidence", "/admin/evidence?user="},
	{"status", "/admin/status?"},
}

func (s *site) lookUp(ctx context.Context, client web.Client, size string) error {
	users, err := postgres.Select[string](ctx, s.db, `SELECT user_id FROM balances ORDER BY random() LIMIT 500`)
	if err != nil {
		return err
	}
	if err := s.quiesce(ctx); err != nil {
		return err
	}

	for _, route := range lookUps {
		var times []float64
		for _, user := range users {
			began := time.Now()
			if _, err := web.Get[struct{}](ctx, client, route.path+user); err != nil {
				return err
			}
			times = append(times, milliseconds(began))
		}
		s.report.add(route.name+" look-up at "+size, "ms", quantile(times, 0.5))
	}
	return nil
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }
