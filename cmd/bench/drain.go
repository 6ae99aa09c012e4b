package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/workshop/natsserver"
	"example.com/bonuslab/workshop/tap"
)

// drain has each contender work off the same backlog.
func (b *bench) drain(ctx context.Context) error {
	count := 30_000 / b.Shrink
	for _, contender := range []struct {
		name  string
		drain func(*site, context.Context, int) (float64, error)
	}{
		{drainSQL, (*site).drainSQL}, {drainBonus, (*site).drainBonus}, {drainPlain, (*site).drainPlain}, {drainNaive, (*site).drainNaive},
		{drainNATS, (*site).drainNATS}, {drainRiver, (*site).drainRiver}, {drainStock, (*site).drainStock},
	} {
		err := b.withSite(ctx, func(s *site) error {
			perSecond, err := contender.drain(s, ctx, count)
			if err != nil {
				return err
			}
			b.report.add(contender.name, "events/s", perSecond)
			return s.verify(ctx, count, contender.name != drainNaive)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", contender.name, err)
		}
	}
	return nil
}

// drained is a run of the real program, which is still up.
type drained struct {
	*program
	bus       bus.Bus
	perSecond float64
}

func (s *site) drainProgram(ctx context.Context, count int, args ...string) (d drained, err error) {
	if d.bus, err = s.openBus(ctx); err != nil {
		return d, err
	}
	if err := fill(d.bus, count); err != nil {
		return d, err
	}
	return s.resume(ctx, d.bus, count, args...)
}

// resume starts the program on a backlog that is there already.
func (s *site) resume(ctx context.Context, b bus.Bus, count int, args ...string) (d drained, err error) {
	if err := s.quiesce(ctx); err != nil {
		return d, err
	}
	if d.program, err = s.serve(ctx, "bonus", args...); err != nil {
		return d, err
	}
	d.bus = b
	d.perSecond, err = rate(ctx, count, emptied(ctx, b))
	return d, err
}

func emptied(ctx context.Context, b bus.Bus) func() (bool, error) {
	return func() (bool, error) {
		progress, err := b.Progress(ctx, "bonus", topic)
		return progress.Backlog == 0, err
	}
}

func (s *site) drainBonus(ctx context.Context, count int) (float64, error) {
	d, err := s.drainProgram(ctx, count, "--batch")
	return d.perSecond, err
}

func (s *site) drainPlain(ctx context.Context, count int) (float64, error) {
	d, err := s.drainProgram(ctx, count)
	return d.perSecond, err
}

func (s *site) drainNaive(ctx context.Context, count int) (float64, error) {
	d, err := s.drainProgram(ctx, count, "--batch", "--variant", "event-naive")
	return d.perSecond, err
}

func (s *site) drainNATS(ctx context.Context, count int) (float64, error) {
	url, stop, err := natsserver.Start()
	if err != nil {
		return 0, err
	}
	s.urls["bus"], s.closers = url, append(s.closers, stop)
	return s.drainBonus(ctx, count)
}

// drainSQL sends the very statements that the service sent, already encoded, on one connection.
func (s *site) drainSQL(ctx context.Context, count int) (float64, error) {
	var transactions [][]tap.Statement
	err := s.withSite(ctx, func(other *site) (err error) {
		transactions, err = other.recordSQL(ctx, count)
		return err
	})
	if err == nil {
		err = s.migrate(ctx, "bonus")
	}
	if err == nil {
		err = s.quiesce(ctx)
	}
	began := time.Now()
	for i := 0; err == nil && i < len(transactions); i++ {
		err = postgres.InTx(ctx, s.db, func(tx *sql.Tx) error {
			for _, statement := range transactions[i] {
				args := make([]any, len(statement.Args))
				for i, arg := range statement.Args {
					args[i] = arg.Value
				}
				if err := postgres.Exec(ctx, tx, statement.Query, args...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return float64(count) / time.Since(began).Seconds(), err
}

func (s *site) recordSQL(ctx context.Context, count int) (transactions [][]tap.Statement, err error) {
	config := service.Config{Log: slog.New(slog.DiscardHandler)}
	if err := s.migrate(ctx, "bonus"); err != nil {
		return nil, err
	}
	if config.Bus, err = s.openBus(ctx); err != nil {
		return nil, err
	}
	if err := fill(config.Bus, count); err != nil {
		return nil, err
	}
	connector, err := postgres.Connector(s.urls["bonus"])
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	config.Connector = tap.Connector{Connector: connector, Commit: func(statements []tap.Statement, commit func() error) error {
		mu.Lock()
		defer mu.Unlock()
		transactions = append(transactions, statements)
		return commit()
	}}
	if config.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(ctx)
	var service sync.WaitGroup
	service.Go(func() { stop(bonus.Options{Batch: true}.Service().Serve(running, config)) })
	if _, err = rate(running, count, emptied(ctx, config.Bus)); err != nil {
		err = context.Cause(running)
	}
	stop(nil)
	service.Wait()
	return transactions, err
}
