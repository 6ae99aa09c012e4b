package chaos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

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
		users:    make([]history, config.Users),
		fired:    map[string]int{},
		hosts:    map[string]*host{},
		ways:     map[string][]*proxy.Proxy{},
		links:    map[string][]*proxy.Proxy{},
		past:     newPast(),
		unused:   map[string]bool{},
		move:     newMove(config.From),
		deployed: map[string][]func(*process.Spec){},
	}
	if err := r.prepare(ctx, server, config); err != nil {
		return nil, errors.Join(err, r.close())
	}
	for _, name := range everyone {
		if err := r.startReplica(ctx, name); err != nil {
			return nil, errors.Join(err, r.close())
		}
	}
	return r, nil
}

func (r *run) prepare(ctx context.Context, server *embeddedpg.Server, config Config) (err error) {
	s := stack.Config{Options: bonus.Options{Variant: cmp.Or(config.From, config.Variant)}, Quiet: true}
	first := &host{Server: server, end: func() error { return nil }} // its caller closes it
	r.hosts[stack.Registration] = first
	r.hosts[stack.Bonus] = first
	if config.NATS {
		r.nats, err = natschild.New(ctx)
		if err != nil {
			return err
		}
		r.onClose(r.nats.Stop)
	} else {
		r.hosts[stack.BusDatabase] = first
	}

	// The run's own connections follow a failover too.
	own := map[string]*proxy.Proxy{}
	for _, database := range []string{stack.Registration, stack.Bonus, stack.BusDatabase} {
		own[database], err = r.newWay(database)
		if err != nil {
			return err
		}
	}
	s.Via = func(database, url string) string { return own[database].Via(url) }
	if config.NATS {
		s.BusURL = own[stack.BusDatabase].Via(r.nats.URL)
		s.AckDeadline = natschild.AckDeadline
	}

	r.Stack, err = stack.Prepare(ctx, server, s)
	return err
}

func (r *run) startReplica(ctx context.Context, name string) error {
	service, _, _ := strings.Cut(name, "-")
	toDatabase, err := r.newWay(service)
	if err != nil {
		return err
	}
	toBus, err := r.newWay(stack.BusDatabase)
	if err != nil {
		return err
	}
	r.links[name] = []*proxy.Proxy{toDatabase, toBus}

	return r.Start(ctx, name, func(spec *process.Spec) {
		spec.DatabaseURL = toDatabase.Via(spec.DatabaseURL)
		spec.BusURL = toBus.Via(spec.BusURL)
	})
}

func (r *run) newWay(database string) (*proxy.Proxy, error) {
	p, err := proxy.To(r.serverOf(database))
	if err != nil {
		return nil, err
	}
	r.onClose(p.Close)
	r.ways[database] = append(r.ways[database], p)
	return p, nil
}

// serverOf is the URL of a database's server, or of NATS.
func (r *run) serverOf(database string) string {
	if h, found := r.hosts[database]; found {
		return h.AdminURL()
	}
	return r.nats.URL
}

func (r *run) onClose(end func()) {
	r.closers = append(r.closers, func() error {
		end()
		return nil
	})
}

// close ends the services before the servers and proxies that they use.
func (r *run) close() (err error) {
	if r.Stack != nil {
		err = r.Close()
	}
	for _, end := range slices.Backward(r.closers) {
		err = errors.Join(err, end())
	}
	return err
}
