// Package ledger turns at-least-once delivery into effects that happen once,
// and records why each delivery did or did not have one.
//
// A service declares a Contract for each thing that it does with a message.
// Receipt, evidence and effect commit in one transaction; batch.go is that
// transaction, and every delivery and replay goes through it.
package ledger

import (
	"context"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/text"
)

// Ledger processes the messages of one service.
type Ledger struct {
	s         *service.Service
	consumers []*consumer
	decisions *prometheus.CounterVec
	queued    chan struct{} // wakes the worker of external calls
	dryRuns   sync.Mutex
}

//go:embed migrations
var migrations embed.FS

// Attach gives a service the ledger's tables, admin routes and metrics, and a
// subscription for each topic. The service's name is its group on the bus.
// Only the contracts named in enabled run; if that is empty, all do.
func Attach(ctx context.Context, s *service.Service, contracts []Consumer, enabled ...string) (*Ledger, error) {
	l := &Ledger{s: s, queued: make(chan struct{}, 1)}
	if err := l.declare(contracts, enabled); err != nil {
		return nil, err
	}
	if err := postgres.Migrate(ctx, s.DB, "ledger", migrations); err != nil {
		return nil, err
	}
	if err := l.adoptProjections(ctx); err != nil {
		return nil, err
	}
	// Before any external call, because a restore puts some of them in doubt.
	if err := l.comparePositions(ctx); err != nil {
		return nil, err
	}
	s.NeedsBus = true
	s.Go(l.consume)
	s.Go(l.watchPositions)
	for _, c := range l.consumers {
		if c.enabled && c.effect == ExternalEffect {
			s.Go(func(ctx context.Context) error { return l.makeCalls(ctx, c) })
		}
	}
	l.addRoutes()
	l.addMetrics()
	return l, nil
}

var contractName = regexp.MustCompile(`^[a-z][a-z0-9-]*@[1-9][0-9]*$`)

func (l *Ledger) declare(contracts []Consumer, enabled []string) error {
	for _, contract := range contracts {
		c := contract.consumer()
		if _, err := l.find(c.name); err == nil || !contractName.MatchString(c.name) {
			return fmt.Errorf("contract %q needs a name of its own, such as members@1", c.name)
		}
		if c.owner == "" || c.eventType == "" || len(c.sources) == 0 || len(c.versions) == 0 || c.resultVersion < 1 ||
			c.effect == "" || (c.effect == ExternalEffect && c.callTimeout <= 0) {
			return fmt.Errorf("contract %s needs an owner, sources, a type, a reader, a result version and an effect, and a receiver needs a timeout", c.name)
		}
		c.enabled = len(enabled) == 0
		l.consumers = append(l.consumers, c)
	}
	for _, name := range enabled {
		c, err := l.find(name)
		if err != nil {
			return err
		}
		c.enabled = true
	}
	return nil
}

func (l *Ledger) find(name string) (*consumer, error) {
	var known []string
	for _, c := range l.consumers {
		if strings.EqualFold(c.name, strings.TrimSpace(name)) {
			return c, nil
		}
		known = append(known, c.name)
	}
	return nil, problem.NotFound(fmt.Sprintf("no consumer %s; this service has %s", text.Quote(name), strings.Join(known, ", ")))
}

func (l *Ledger) findEnabled(name string) (*consumer, error) {
	c, err := l.find(name)
	if err == nil && !c.enabled {
		err = problem.Conflict(c.name + " is not enabled; restart the service with it in --consumers")
	}
	return c, err
}

// consumersOf are the enabled consumers of a topic.
func (l *Ledger) consumersOf(topic string) (listening []*consumer) {
	for _, c := range l.consumers {
		if c.enabled && c.eventType == topic {
			listening = append(listening, c)
		}
	}
	return listening
}

func (l *Ledger) topics() (topics []string) {
	for _, c := range l.consumers {
		if c.enabled && !slices.Contains(topics, c.eventType) {
			topics = append(topics, c.eventType)
		}
	}
	return topics
}
