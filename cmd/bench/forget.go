package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

const (
	forgetAt      = "forget, until bonus has too, at "
	usersToForget = 100
)

// forgetting is a registration service, some of its users, and how long it took to forget each.
type forgetting struct {
	front *program
	users []string
	times []float64
}

// forget lets a small site take turns with a large one, so that a slow moment hits both.
func forget(ctx context.Context, few, many populated) error {
	amongFew, err := few.chooseUsers(ctx, few.front)
	if err != nil {
		return err
	}
	amongMany, err := many.chooseUsers(ctx, many.front)
	if err != nil {
		return err
	}

	for i := range min(len(amongFew.users), len(amongMany.users)) {
		for _, f := range []*forgetting{amongFew, amongMany} {
			if err := f.forget(ctx, f.users[i]); err != nil {
				return err
			}
		}
	}
	few.report.add(forgetAt+small, "ms", quantile(amongFew.times, 0.5))
	few.report.add(forgetAt+large, "ms", quantile(amongMany.times, 0.5))
	return nil
}

func (s *site) chooseUsers(ctx context.Context, front *program) (*forgetting, error) {
	db, err := s.open(ctx, "registration")
	if err != nil {
		return nil, err
	}
	// As autovacuum soon would. Until then, the forwarder steps over all that it has just sent.
	if err := postgres.Exec(ctx, db, `VACUUM outbox`); err != nil {
		return nil, err
	}
	users, err := postgres.Select[string](ctx, db, `SELECT id FROM users ORDER BY random() LIMIT $1`, usersToForget)
	if err != nil {
		return nil, err
	}
	return &forgetting{front: front, users: users}, s.quiesce(ctx)
}

// forget times registration's command, which returns when bonus has read user.forgotten.
func (f *forgetting) forget(ctx context.Context, user string) error {
	began := time.Now()
	request := retention.Forget{User: user, Request: why}
	done, err := web.RunJob[retention.Forgotten](ctx, f.front.Client, "/admin/forget", request, nil)
	if err != nil {
		return err
	}
	f.times = append(f.times, milliseconds(began))
	if len(done.Groups) != 1 || !done.Groups[0].Read {
		return fmt.Errorf("bonus has not read that %s is forgotten: %+v", user, done.Groups)
	}
	return nil
}
