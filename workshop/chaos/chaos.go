// Package chaos registers and spends under a storm of faults, and then checks
// what the clients were told against what is stored.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/natschild"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

// Config says how large a run is. The seed repeats the schedule of faults,
// but not the timing of the processes.
type Config struct {
	Seed     uint64
	Users    int
	Faults   int  // how many to schedule; 0 is one for every 160 users
	NATS     bool // JetStream as the bus
	Variant  variant.Variant
	Progress func(users, faults int) // may be nil

	// From, if set, is a command variant. The run starts on it, in place of Variant, and moves to events.
	From variant.Variant
}

func (c Config) bus() string {
	if c.NATS {
		return "nats"
	}
	return "postgres"
}

// Report is the result of a run.
type Report struct {
	Seed       uint64          `json:"seed"`
	Variant    variant.Variant `json:"variant"`
	Bus        string          `json:"bus"`
	Seconds    int             `json:"seconds"`
	Users      int             `json:"users"`
	Spends     int             `json:"spends"`
	Retries    int             `json:"retries"`
	Faults     map[string]int  `json:"faults"` // only those that really fired
	Lost       int             `json:"lost"`
	Doubled    int             `json:"doubled"`
	Other      int             `json:"other_violations"`
	Violations []Violation     `json:"violations"` // the first limits.Listed
	Cutover    *Cutover        `json:"cutover,omitzero"`

	Unrecoverable Unrecoverable `json:"unrecoverable"`
	UsersToList   int           `json:"users_known_only_to_others"` // registration has lost them, and the bus had them
	OldestBackup  int           `json:"oldest_backup_seconds"`      // when it took its database's place
}

var (
	registrations = []string{"registration", "registration-2"}
	bonuses       = []string{"bonus", "bonus-2", "bonus-3"}
)

const (
	usersPerFault = 160
	clientCount   = 16

	// A service is closed while it catches up after a restore, and a larger run leaves it more to read.
	patiencePerUser = 2 * time.Millisecond
)

type run struct {
	*stack.Stack
	users   []history
	fired   map[string]int
	closers []func() error

	// A database's name here is its service's, or stack.BusDatabase.
	hosts map[string]*host          // by database; it lacks the bus if that is NATS
	ways  map[string][]*proxy.Proxy // by database, or NATS in the bus's place: every connection passes one of these
	links map[string][]*proxy.Proxy // by replica: its way to its database, and to the bus
	nats  *natschild.Server

	backup *backup // from when it is taken until a fault falls back to it
	past   past

	mixed, upgraded bool            // one replica runs other contracts; all run welcome-bonus@2
	unused          map[string]bool // contracts that are yet to be retired

	move     move
	deployed map[string][]func(*process.Spec) // by replica: the flags that it gets at its next start
}

// Run needs an embedded server of its own, because it crashes it.
func Run(ctx context.Context, server *embeddedpg.Server, config Config) (report Report, err error) {
	began := time.Now()
	ctx = stack.WithMorePatience(ctx, time.Duration(config.Users)*patiencePerUser)
	r, err := start(ctx, server, config)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, r.close()) }()

	count := cmp.Or(config.Faults, config.Users/usersPerFault)
	blows := schedule(config.Seed, count, config.bus(), r.Variant == variant.Event)
	if config.From != "" {
		blows = withCutover(blows, config.From)
	}
	if err := r.storm(ctx, config, blows); err != nil {
		return report, err
	}

	report, err = r.check(ctx)
	report.Seed = config.Seed
	report.Seconds = int(time.Since(began).Seconds())
	report.Bus = config.bus()
	return report, err
}

func (r *run) restart(ctx context.Context, name string) error {
	return r.Start(ctx, name, r.deployed[name]...)
}

// storm runs the clients under the blows, and then lets every message arrive.
func (r *run) storm(ctx context.Context, config Config, blows []blow) error {
	waiting := make(chan int, len(r.users))
	group, running := errgroup.WithContext(ctx)
	for range clientCount {
		group.Go(func() error { return r.client(running, waiting) })
	}
	group.Go(func() error {
		defer close(waiting)
		return r.strikeAll(running, blows, waiting, config.Progress)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return r.Settle(ctx)
}

// strikeAll lets a share of the users in with each fault, so that every fault meets traffic.
func (r *run) strikeAll(ctx context.Context, blows []blow, waiting chan<- int, progress func(users, faults int)) error {
	admitted := 0
	allTaken := func() (bool, error) { return len(waiting) == 0, nil }
	for i, b := range blows {
		b.users = len(r.users) * (i + 1) / len(blows)
		b.admit = func() {
			for ; admitted < b.users; admitted++ {
				waiting <- admitted
			}
		}

		if err := r.strike(ctx, b); err != nil {
			return err
		}
		if err := stack.Until(ctx, "the clients went on", allTaken); err != nil {
			return err
		}
		if err := r.awaitBonus(ctx); err != nil {
			return err
		}
		if progress != nil {
			progress(admitted, i+1)
		}
	}
	return nil
}

// awaitBonus keeps the backlog short. Faults that come faster than a full batch
// commits would let it grow, and the spends would then find no accounts.
func (r *run) awaitBonus(ctx context.Context) error {
	return stack.Until(ctx, "bonus caught up", func() (bool, error) {
		status, err := r.Status(ctx) // the bus alone does not know what the ledger has queued
		return status.Backlog <= usersPerFault, err
	})
}
