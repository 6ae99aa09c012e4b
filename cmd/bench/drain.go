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
		{drainSQL, (*site).drainSQL},
		{drainBonus, (*site).drainBonus},
		{drainPlain, (*site).drainPlain},
		{drainNaive, (*site).drainNaive},
		{drainNATS, (*site).drainNATS},
		{drainRiver, (*site).drainRiver},
		{drainStock, (*site).drainStock},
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
	d.bus, err = s.openBus(ctx)
	if err != nil {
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
	d.program, err = s.serve(ctx, "bonus", args...)
	if err != nil {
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
	s.closers = append(s.closers, stop)
	s.urls["bus"] = url
	return s.drainBonus(ctx, count)
}

// drainSQL sends the very statements that the service sent, already encoded, on one connection.
func (s *site) drainSQL(ctx context.Context, count int) (float64, error) {
	var transactions [][]tap.Statement
	err := s.withSite(ctx, func(other *site) (err error) {
		transactions, err = other.recordSQL(ctx, count)
		return err
	})
	if err != nil {
		return 0, err
	}
	if err := s.migrate(ctx, "bonus"); err != nil {
		return 0, err
	}
	if err := s.quiesce(ctx); err != nil {
		return 0, err
	}

	began := time.Now()
	var inChecks time.Duration
	for _, statements := range transactions {
		err := postgres.InTx(ctx, s.db, func(tx *sql.Tx) error { return execAll(ctx, tx, statements, &inChecks) })
		if err != nil {
			return 0, err
		}
	}
	s.report.add(checksShare, "%", 100*inChecks.Seconds()/time.Since(began).Seconds())
	return float64(count) / time.Since(began).Seconds(), nil
}

// execAll adds the time of the checks for a lost past to inChecks.
func execAll(ctx context.Context, tx *sql.Tx, statements []tap.Statement, inChecks *time.Duration) error {
	for _, statement := range statements {
		args := make([]any, len(statement.Args))
		for i, arg := range statement.Args {
			args[i] = arg.Value
		}
		began := time.Now()
		if err := postgres.Exec(ctx, tx, statement.Query, args...); err != nil {
			return err
		}
		if took := time.Since(began); isCheck.MatchString(statement.Query) {
			*inChecks += took
		}
	}
	return nil
}

// recordSQL lets the service drain a backlog, and returns the statements of each of its transactions.
func (s *site) recordSQL(ctx context.Context, count int) (transactions [][]tap.Statement, err error) {
	if err := s.migrate(ctx, "bonus"); err != nil {
		return nil, err
	}
	b, err := s.openBus(ctx)
	if err != nil {
		return nil, err
	}
	if err := fill(b, count); err != nil {
		return nil, err
	}
	connector, err := postgres.Connector(s.urls["bonus"])
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	var mu sync.Mutex
	record := func(statements []tap.Statement, commit func() error) error {
		mu.Lock()
		defer mu.Unlock()
		transactions = append(transactions, statements)
		return commit()
	}
	config := service.Config{
		Connector: tap.Connector{Connector: connector, Commit: record},
		Bus:       b,
		Listener:  listener,
		Log:       slog.New(slog.DiscardHandler),
	}

	running, stop := context.WithCancelCause(ctx)
	var serving sync.WaitGroup
	serving.Go(func() { stop(bonus.Options{Batch: true}.Service().Serve(running, config)) })
	if _, waitErr := rate(running, count, emptied(ctx, b)); waitErr != nil {
		err = context.Cause(running)
	}
	stop(nil)
	serving.Wait()
	return transactions, err
}
