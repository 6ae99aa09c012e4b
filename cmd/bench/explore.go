package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/bonuslab/internal/zoo"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/lanes"
)

const (
	exploreRight       = "explore: the zoo's right handlers"
	exploreOneDatabase = exploreRight + ", on one database"
	exploreEvent       = "explore: event, with the ledger"
	failurePrefix      = "first failure: "
	slowestFailure     = failurePrefix + "the slowest"
)

// explore times the explorer on a server like a test's, without fsync.
func (b *bench) explore(ctx context.Context) (err error) {
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	var right []explore.Subject
	for _, h := range zoo.Right() {
		right = append(right, h.Subject)
	}
	event := lanes.Subject(variant.Event)
	return errors.Join(
		b.scheduleRate(ctx, server, exploreRight, 0, right...),
		b.scheduleRate(ctx, server, exploreOneDatabase, 1, right...),
		b.scheduleRate(ctx, server, exploreEvent, 0, event),
		b.firstFailures(ctx, server),
		b.finishZoo(ctx, server),
		b.finishLong(ctx, server),
		b.compareLanguages(ctx, server),
		b.compareTables(ctx, server))
}

// scheduleRate counts all the time that the searches take, with the making of their databases.
func (b *bench) scheduleRate(
	ctx context.Context, server *embeddedpg.Server, name string, databases int, subjects ...explore.Subject,
) error {
	began := time.Now()
	schedules := 0
	for _, s := range subjects {
		s.Bounds.Databases = databases
		s.Bounds.Schedules = 5000 / b.Shrink
		result, err := explore.Search(ctx, server.AdminURL(), s)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if !result.Holds && result.Schedules < s.Bounds.Schedules {
			return fmt.Errorf("%s: %s", name, result)
		}
		schedules += result.Schedules
	}
	b.report.add(name, "schedules/s", float64(schedules)/time.Since(began).Seconds())
	return nil
}

func (b *bench) firstFailures(ctx context.Context, server *embeddedpg.Server) error {
	var slowest time.Duration
	for _, wrong := range zoo.Wrong() {
		began := time.Now()
		result, err := explore.Search(ctx, server.AdminURL(), wrong.Subject)
		if err != nil {
			return fmt.Errorf("%s: %w", wrong.Name, err)
		}
		if result.Verdict != explore.Failed {
			return fmt.Errorf("%s did not fail: %s", wrong.Name, result)
		}
		slowest = max(slowest, time.Since(began))
		b.report.add(failurePrefix+wrong.Name, "s", time.Since(began).Seconds())
	}
	b.report.add(slowestFailure, "s", slowest.Seconds())
	return nil
}
