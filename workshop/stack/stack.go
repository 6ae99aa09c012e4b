// Package stack runs the two services as real processes on three databases,
// breaks them on request, and keeps a journal of what it observes.
package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
)

// The usual processes. A replica is named like "bonus-2".
const (
	Registration = process.Registration
	Bonus        = process.Bonus
	// BusDatabase is the third database.
	BusDatabase = "bus"
)

// Config says what kind of stack to run.
type Config struct {
	bonus.Options
	From        variant.Variant // during a cutover: the command variant that the databases have had
	Plug        string
	Program     string // that the bonus processes run, if not this one
	BusURL      string // instead of a database of its own
	AckDeadline time.Duration
	Kept        bool      // use databases with fixed names, and leave them
	Quiet       bool      // journal faults only
	Log         io.Writer // gets the services' logs

	// Via, if set, changes the URL of each database, by its name in the stack, as for a proxy.
	Via func(name, url string) string
}

// Stack is one registration service, one bonus service, and any replicas.
type Stack struct {
	Config
	Journal
	Token string
	Bus   bus.Bus

	server    *embeddedpg.Server
	databases map[string]string // by service, and BusDatabase

	mu        sync.Mutex
	pools     map[string]*sql.DB
	processes map[string]*child
}

// Prepare creates a stack's databases, and starts nothing. The caller closes it.
func Prepare(ctx context.Context, server *embeddedpg.Server, config Config) (_ *Stack, err error) {
	config.Variant = cmp.Or(config.Variant, variant.Event)
	s := &Stack{
		Config:    config,
		Token:     strings.ToLower(rand.Text()),
		server:    server,
		databases: map[string]string{},
		pools:     map[string]*sql.DB{},
		processes: map[string]*child{},
	}

	for _, name := range []string{Registration, Bonus, BusDatabase} {
		s.databases[name], err = s.createDatabase(ctx, name)
		if err != nil {
			return nil, err
		}
	}

	s.BusURL = cmp.Or(s.BusURL, s.DatabaseURL(BusDatabase))
	s.Bus, err = bus.Open(ctx, bus.Config{URL: s.BusURL, AckDeadline: s.AckDeadline})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// createDatabase returns the name that the database has on the server.
func (s *Stack) createDatabase(ctx context.Context, name string) (string, error) {
	if s.Kept {
		return name, s.server.Ensure(ctx, name)
	}
	return s.server.Create(ctx, name)
}

// New prepares a stack and starts both services.
func New(ctx context.Context, server *embeddedpg.Server, config Config) (*Stack, error) {
	s, err := Prepare(ctx, server, config)
	if err != nil {
		return nil, err
	}
	if err := s.StartAll(ctx, Registration, Bonus); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Forget()
	return s, nil
}

// StartAll starts several processes at once.
func (s *Stack) StartAll(ctx context.Context, names ...string) error {
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error { return s.Start(ctx, name) })
	}
	return group.Wait()
}

// DatabaseURL is the address of a service's database, or of BusDatabase.
func (s *Stack) DatabaseURL(name string) string {
	url := s.server.URL(s.databases[name])
	if s.Via != nil {
		return s.Via(name, url)
	}
	return url
}

// DatabaseName is what the server calls a service's database, or BusDatabase.
func (s *Stack) DatabaseName(name string) string { return s.databases[name] }

// DB looks into one of the databases, as no service may.
func (s *Stack) DB(ctx context.Context, name string) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if db, ok := s.pools[name]; ok {
		return db, nil
	}

	db, err := postgres.OpenURL(ctx, s.DatabaseURL(name))
	if err != nil {
		return nil, err
	}
	s.pools[name] = db
	return db, nil
}

// Close ends the processes and drops the databases.
func (s *Stack) Close() error {
	for _, name := range s.Running() {
		if s.Kept {
			s.Stop(name)
		}
		s.Kill(name)
	}

	err := s.Bus.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, db := range s.pools {
		err = errors.Join(err, db.Close())
	}
	for _, name := range s.databases {
		if !s.Kept {
			err = errors.Join(err, s.server.Drop(name))
		}
	}
	return err
}
