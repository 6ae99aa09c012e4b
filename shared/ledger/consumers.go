package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// consumer is a contract as the ledger runs it, without the type of its data.
type consumer struct {
	name, owner, eventType string
	sources                []string
	versions               []int
	leaves                 map[int]string
	resultVersion          int
	unguarded, enabled     bool
	concurrent             bool
	retries                []time.Duration
	forgetting             *Forgetting // nil for any other contract

	effect      EffectKind
	table, key  string
	idempotent  bool
	callTimeout time.Duration
	hasCall     bool
	hasOwnKey   bool // else a call's key is its subject

	// An external effect has no handleOne. Any other has handleAll only if it has a batch handler.
	handleOne func(context.Context, *sql.Tx, *outcome) (done bool, err error)
	handleAll func(context.Context, *sql.Tx, []*outcome) (effective []*outcome, err error)

	read    func(version int, data []byte) (events.Data, error)
	skip    func(events.Data) bool
	callKey func(*outcome) string
	call    func(ctx context.Context, o *outcome, key string) error

	hasQueue, hasCalls chan struct{} // wake its workers
	turn               sync.RWMutex  // see takeTurns
	health             health
	breaker            breaker
}

func (c Contract[T]) consumer() *consumer {
	erased := &consumer{
		name:          c.Name,
		owner:         c.Owner,
		eventType:     c.Type,
		sources:       c.Sources,
		versions:      slices.Sorted(maps.Keys(c.Readers)),
		leaves:        c.Leaves,
		resultVersion: c.ResultVersion,
		unguarded:     c.Unguarded,
		concurrent:    c.Concurrent,
		retries:       slices.Clone(c.Retries),

		effect:      c.Effect.kind,
		table:       c.Effect.table,
		key:         c.Effect.key,
		idempotent:  c.Effect.receiver.Idempotent,
		callTimeout: c.Effect.receiver.Timeout,
		hasCall:     c.Effect.receiver.Call != nil,
		hasOwnKey:   c.Effect.receiver.Key != nil,

		read:    c.read,
		skip:    c.skip,
		callKey: c.callKey,
		call:    c.call,

		hasQueue: make(chan struct{}, 1),
		hasCalls: make(chan struct{}, 1),
		health:   health{progressed: time.Now()},
	}
	if c.Retries == nil {
		erased.retries = defaultRetries()
	}
	if c.Effect.kind == ExternalEffect {
		erased.handleAll = erased.queueCalls
		return erased
	}
	erased.handleOne = c.handleOne
	if c.Effect.twin != nil {
		erased.handleAll = c.handleAll
	}
	return erased
}

func (c Contract[T]) read(version int, data []byte) (_ events.Data, err error) {
	defer recoverPanic(&err)
	return c.Readers[version](data)
}

// family is the name that all versions of a contract share.
func (c *consumer) family() string { return familyOf(c.name) }

func familyOf(contract string) string {
	name, _, _ := strings.Cut(contract, "@")
	return name
}

var contractName = regexp.MustCompile(`^[a-z][a-z0-9-]*@[1-9][0-9]*$`)

func (l *Ledger) declare(contracts []Consumer, enabled []string) error {
	for _, contract := range contracts {
		c := contract.consumer()
		if err := l.checkContract(c); err != nil {
			return err
		}
		c.enabled = len(enabled) == 0
		if c.forgetting != nil {
			if err := l.adoptForgetting(c); err != nil {
				return err
			}
		}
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

func (l *Ledger) checkContract(c *consumer) error {
	taken := slices.ContainsFunc(l.consumers, func(other *consumer) bool { return other.name == c.name })
	complete := c.owner != "" && c.eventType != "" && len(c.sources) > 0 && len(c.versions) > 0 &&
		c.resultVersion > 0 && c.effect != ""
	external := c.effect == ExternalEffect
	switch {
	case taken || !contractName.MatchString(c.name):
		return fmt.Errorf("contract %q needs a name of its own, such as members@1", c.name)
	case !complete || external && c.callTimeout <= 0:
		return fmt.Errorf("contract %s needs an owner, sources, a type, a reader, a result version and an effect, "+
			"and a receiver needs a timeout", c.name)
	case slices.ContainsFunc(c.retries, func(pause time.Duration) bool { return pause < 0 }):
		return fmt.Errorf("contract %s has a negative pause in its Retries", c.name)
	case external && !c.hasCall:
		return fmt.Errorf("the receiver of contract %s needs a Call", c.name)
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
	return nil, problem.NotFound(fmt.Sprintf("no consumer %s; this service has %s",
		text.Quote(name), strings.Join(known, ", ")))
}

func (l *Ledger) findEnabled(name string) (*consumer, error) {
	c, err := l.find(name)
	if err != nil {
		return nil, err
	}
	if !c.enabled {
		return nil, problem.Conflict(c.name + " is not enabled; restart the service with it in --consumers")
	}
	return c, nil
}

func (l *Ledger) enabled() []*consumer {
	return slices.DeleteFunc(slices.Clone(l.consumers), func(c *consumer) bool { return !c.enabled })
}

// runs says whether a contract is enabled in this replica.
func (l *Ledger) runs(contract string) bool {
	return slices.ContainsFunc(l.consumers, func(c *consumer) bool { return c.enabled && c.name == contract })
}

// consumersOf are the enabled consumers of a message type.
func (l *Ledger) consumersOf(eventType string) []*consumer {
	return slices.DeleteFunc(l.enabled(), func(c *consumer) bool { return c.eventType != eventType })
}

// Types lists the message types that the enabled contracts read.
func (l *Ledger) Types() (types []string) {
	for _, c := range l.consumers {
		if c.enabled && !slices.Contains(types, c.eventType) {
			types = append(types, c.eventType)
		}
	}
	return types
}
