package chaos

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/internal/natschild"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

// start runs every replica behind proxies of its own, at which the faults strike.
func start(ctx context.Context, server *embeddedpg.Server, config Config) (*run, error) {
	r := &run{
		users:        make([]history, config.Users),
		fired:        map[string]int{},
		primary:      server,
		closePrimary: func() error { return nil },
		links:        map[string][]*proxy.Proxy{},
		unused:       map[string]bool{},
		move:         newMove(config.From),
		deployed:     map[string][]func(*process.Spec){},
	}
	if err := r.prepare(ctx, config); err != nil {
		return nil, errors.Join(err, r.close())
	}
	for _, name := range everyone {
		if err := r.startReplica(ctx, name, config.NATS); err != nil {
			return nil, errors.Join(err, r.close())
		}
	}
	return r, nil
}

func (r *run) prepare(ctx context.Context, config Config) error {
	s := stack.Config{Options: bonus.Options{Variant: cmp.Or(config.From, config.Variant)}, Quiet: true}
	if config.NATS {
		url, stop, err := natschild.Start(ctx)
		if err != nil {
			return err
		}
		s.BusURL = url
		s.AckDeadline = natschild.AckDeadline
		r.onClose(stop)
	}

	// The run's own connections follow a failover too.
	address, err := r.proxyTo(r.primary.AdminURL())
	if err != nil {
		return err
	}
	r.toPrimary = append(r.toPrimary, address)
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{URL: address.Via(r.primary.AdminURL())})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, server.Close)

	r.Stack, err = stack.Prepare(ctx, server, s)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, r.Close)
	return nil
}

func (r *run) startReplica(ctx context.Context, name string, nats bool) error {
	database, err := r.proxyTo(r.primary.AdminURL())
	if err != nil {
		return err
	}
	toBus := database
	if nats {
		toBus, err = r.proxyTo(r.BusURL)
		if err != nil {
			return err
		}
	}
	r.toPrimary = append(r.toPrimary, database)
	r.links[name] = []*proxy.Proxy{database, toBus}

	return r.Start(ctx, name, func(spec *process.Spec) {
		spec.DatabaseURL = database.Via(spec.DatabaseURL)
		spec.BusURL = toBus.Via(spec.BusURL)
	})
}

func (r *run) proxyTo(url string) (*proxy.Proxy, error) {
	p, err := proxy.To(url)
	if err != nil {
		return nil, err
	}
	r.onClose(p.Close)
	return p, nil
}

func (r *run) onClose(end func()) {
	r.closers = append(r.closers, func() error {
		end()
		return nil
	})
}

func (r *run) close() (err error) {
	for _, end := range slices.Backward(r.closers) {
		err = errors.Join(err, end())
	}
	return errors.Join(err, r.closePrimary())
}
