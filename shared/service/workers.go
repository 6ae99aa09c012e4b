package service

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/limits"
)

// worker runs until its context ends.
type worker = func(context.Context) error

// run runs the workers until ctx ends or one fails. Then it gives them limits.ShutdownTime to finish.
func (s *Service) run(ctx context.Context, workers []worker) error {
	group, running := errgroup.WithContext(ctx)
	failures := make(chan error, len(workers))
	for _, work := range workers {
		group.Go(func() error {
			err := work(running)
			if err != nil {
				failures <- err
			}
			return err
		})
	}
	s.Log.Info("serving", "address", s.Listener.Addr().String())

	stopped := make(chan error, 1)
	go func() { stopped <- group.Wait() }()
	<-running.Done()
	select {
	case err := <-stopped:
		return err
	case <-time.After(limits.ShutdownTime):
		s.Log.Warn("stopping without waiting any longer; unfinished work will be delivered again")
	}
	select {
	case err := <-failures:
		return err
	default:
		return nil
	}
}
