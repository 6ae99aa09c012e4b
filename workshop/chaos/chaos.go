// Package chaos registers and spends under a storm of faults, and then checks
// what the clients were told against what is stored.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

// Config says how large a run is. The seed repeats the schedule of faults,
// but not the timing of the processes.
type Config struct {
	Seed     uint64
	Users    int
	Variant  variant.Variant
	Progress func(users, faults int) // may be nil

	// From, if set, is a command variant. The run starts on it, in place of Variant, and moves to events.
	From variant.Variant
}

// Report is the result of a run.
type Report struct {
	Seed       uint64          `json:"seed"`
	Variant    variant.Variant `json:"variant"`
	Users      int             `json:"users"`
	Spends     int             `json:"spends"`
	Retries    int             `json:"retries"`
	Faults     map[string]int  `json:"faults"` // only those that really fired
	Lost       int             `json:"lost"`
	Doubled    int             `json:"doubled"`
	Other      int             `json:"other_violations"`
	Violations []Violation     `json:"violations"` // the first limits.Listed
	Cutover    *Cutover        `json:"cutover,omitzero"`
}

var (
	registrations = []string{"registration", "registration-2"}
	bonuses       = []string{"bonus", "bonus-2", "bonus-3"}
)

const (
	usersPerFault = 160
	clientCount   = 16
)

type run struct {
	*stack.Stack
	server  *embeddedpg.Server
	proxies map[string]*proxy.Proxy
	users   []history
	fired   map[string]int

	move     move
	deployed map[string][]func(*process.Spec) // by replica: the flags that it gets at its next start
}

// Run needs an embedded server of its own, because it crashes it.
func Run(ctx context.Context, server *embeddedpg.Server, config Config) (report Report, err error) {
	r, err := start(ctx, server, config)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	blows := schedule(config.Seed, max(len(faults), config.Users/usersPerFault))
	if config.From != "" {
		blows = withCutover(blows, config.From)
	}
	if err := r.storm(ctx, config, blows); err != nil {
		return report, err
	}
	report, err = r.check(ctx)
	report.Seed = config.Seed
	return report, err
}

func start(ctx context.Context, server *embeddedpg.Server, config Config) (*run, error) {
	s, err := stack.Prepare(ctx, server, stack.Config{Options: bonus.Options{Variant: cmp.Or(config.From, config.Variant)}, Quiet: true})
	if err != nil {
		return nil, err
	}
	r := &run{
		Stack: s, server: server, proxies: map[string]*proxy.Proxy{}, users: make([]history, config.Users), fired: map[string]int{},
		move: newMove(config.From), deployed: map[string][]func(*process.Spec){},
	}
	for _, name := range everyone {
		p, err := proxy.To(s.BusURL)
		if err == nil {
			r.proxies[name] = p
			err = s.Start(ctx, name, func(spec *process.Spec) { spec.DatabaseURL, spec.BusURL = p.Via(spec.DatabaseURL), p.Via(spec.BusURL) })
		}
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
	}
	return r, nil
}

func (r *run) restart(ctx context.Context, name string) error {
	return r.Start(ctx, name, r.deployed[name]...)
}

func (r *run) close() error {
	for _, p := range r.proxies {
		defer p.Close()
	}
	return r.Close()
}

// storm lets a share of the users in with each fault, so that every fault meets traffic.
func (r *run) storm(ctx context.Context, config Config, blows []blow) error {
	waiting := make(chan int, len(r.users))
	group, running := errgroup.WithContext(ctx)
	for range clientCount {
		group.Go(func() error { return r.client(running, waiting) })
	}
	group.Go(func() error {
		defer close(waiting)
		admitted := 0
		for i, b := range blows {
			b.users = len(r.users) * (i + 1) / len(blows)
			b.admit = func() {
				for ; admitted < b.users; admitted++ {
					waiting <- admitted
				}
			}
			if err := r.strike(running, b); err != nil {
				return err
			}
			if err := stack.Until(running, "the clients went on", func() (bool, error) { return len(waiting) == 0, nil }); err != nil {
				return err
			}
			if err := r.awaitBonus(running); err != nil {
				return err
			}
			if config.Progress != nil {
				config.Progress(admitted, i+1)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return r.Settle(ctx)
}

// awaitBonus keeps the backlog short. Faults that come faster than a full batch
// commits would let it grow, and the spends would then find no accounts.
func (r *run) awaitBonus(ctx context.Context) error {
	return stack.Until(ctx, "bonus caught up", func() (bool, error) {
		status, err := r.Status(ctx) // the bus alone does not know what the ledger has queued
		return status.Backlog <= usersPerFault, err
	})
}

// blow is one entry in the schedule.
type blow struct {
	fault         int  // index into faults
	part          part // of a cutover, in place of the fault
	users         int  // how many have been let in after admit
	replica       int
	delay, length time.Duration
	admit         func()
}

// schedule holds every kind of fault once, and then draws them by weight.
func schedule(seed uint64, count int) (blows []blow) {
	random := rand.New(rand.NewPCG(seed, 0))
	var urn []int
	for i, f := range faults {
		for range f.weight {
			urn = append(urn, i)
		}
	}
	for i := range count {
		if i >= len(faults) {
			i = urn[random.IntN(len(urn))]
		}
		blows = append(blows, blow{
			fault: i, replica: random.IntN(30),
			delay: time.Duration(random.IntN(60)) * time.Millisecond, length: time.Duration(50+random.IntN(350)) * time.Millisecond,
		})
	}
	random.Shuffle(count, func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	return blows
}
