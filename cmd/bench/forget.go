package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

const forgetAt = "forget one user, until bonus has too, at "

// forget times registration's command for some users. It returns when bonus has read user.forgotten.
func (s *site) forget(ctx context.Context, front *program, size string) error {
	db, err := s.open(ctx, "registration")
	if err != nil {
		return err
	}
	users, err := postgres.Select[string](ctx, db, `SELECT id FROM users ORDER BY random() LIMIT 40`)
	if err != nil {
		return err
	}
	if err := s.quiesce(ctx); err != nil {
		return err
	}

	var times []float64
	for _, user := range users {
		began := time.Now()
		request := retention.Forget{User: user, Request: why}
		done, err := web.RunJob[retention.Forgotten](ctx, front.Client, "/admin/forget", request, nil)
		if err != nil {
			return err
		}
		times = append(times, milliseconds(began))
		if len(done.Groups) != 1 || !done.Groups[0].Read {
			return fmt.Errorf("bonus has not read that %s is forgotten: %+v", user, done.Groups)
		}
	}
	s.report.add(forgetAt+size, "ms", quantile(times, 0.5))
	s.report.add(forgetAt+size+", the slowest", "ms", slices.Max(times))
	return nil
}
