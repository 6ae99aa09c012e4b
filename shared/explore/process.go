package explore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore/internal/wire"
)

// Process is one copy of the program, from its start to its crash. It handles one
// message at a time. Whatever it does through URL, DB, Publisher and Call is a step:
// it stops before each, and the explorer decides what happens next.
type Process struct {
	URL       string  // of its database, for any driver of PostgreSQL
	DB        *sql.DB // lib/pq on that database
	Publisher message.Publisher

	run      *run
	client   *wire.Client
	program  *program // nil unless the subject is one
	label    string   // of its goroutines
	ctx      context.Context
	cancel   context.CancelFunc
	died     chan struct{}
	jobEnded chan struct{} // of its latest job

	built      *built // nil until its first job
	middleware []message.HandlerMiddleware
	explored   seam.Explorer

	oneStep  sync.Mutex       // held from a stop to the end of that step
	delivery *message.Message // until its ack
	steps    atomic.Int64     // of this job
	starting atomic.Bool      // its program does, which is no fault of the job

	mu           sync.Mutex
	phase        phase
	killed       bool
	workedLate   bool
	transactions map[*wire.Conn]*transaction // the latest of each connection
	told         []Step                      // that the run has yet to collect
	cleanups     []func()
}

type phase int

const (
	idle     phase = iota
	handling       // the subject's code has been called
	acking         // it has returned
)

// Call stands for a call to another system, such as "charge ann 50". The rule
// sees the calls that were made. Its error is one that the explorer has injected.
func (p *Process) Call(what string) error {
	return p.stepOutside(Step{Kind: "call", Text: "calls out: " + what}, func() { p.run.outside.addCall(what) })
}

// Now is the time by the clock that the fault [Later] moves. clock.Now reads the same from a message's context.
func (p *Process) Now() time.Time {
	if p.run == nil {
		return time.Now()
	}
	return p.run.clock.Now()
}

// Cleanup has a function called when the process ends. Close your pool there.
func (p *Process) Cleanup(cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, cleanup)
}

// AddMiddleware wraps the handlers, as the method of a Watermill router does. Call it while building a handler.
func (p *Process) AddMiddleware(middleware ...message.HandlerMiddleware) {
	p.middleware = append(p.middleware, middleware...)
}

// PublishResults adapts a handler that returns messages.
// They are published to the topic before the ack, as a router does.
func (p *Process) PublishResults(topic string, handler message.HandlerFunc) message.NoPublishHandlerFunc {
	return func(msg *message.Message) error {
		results, err := handler(msg)
		if err != nil {
			return err
		}
		return p.Publisher.Publish(topic, results...)
	}
}

type publisher struct{ process *Process }

func (publisher) Close() error { return nil }

func (pub publisher) Publish(topic string, messages ...*message.Message) error {
	for _, m := range messages {
		s := Step{Kind: "publish", Text: "publishes to " + topic + ": " + dataOf(m)}
		s.outsideSees = idOf(m)
		err := pub.process.stepOutside(s, func() {
			pub.process.run.outside.addPublished(Published{Topic: topic, Message: fresh(m)})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) newProcess() *Process {
	p := &Process{
		run:          r,
		label:        r.search.nextLabel(),
		died:         make(chan struct{}),
		transactions: map[*wire.Conn]*transaction{},
	}
	p.ctx, p.cancel = context.WithCancel(clock.With(seam.WithExplorer(r.search.life, &p.explored), r.clock))
	if r.search.Program != nil {
		p.takeProgram()
		return p
	}

	p.client = r.db.proxy.NewClient(gate{p})
	p.URL = p.client.URL()
	p.DB = sql.OpenDB(newConnector(p))
	p.Publisher = publisher{process: p}
	return p
}

var errDead = errors.New("the process has ended")

// kill rolls back and cuts the connections.
// The handler's code may go on for a moment, but nothing that it does has an effect.
func (p *Process) kill() {
	p.mu.Lock()
	p.killed = true
	isIdle := p.phase == idle
	p.mu.Unlock()

	if p.program != nil {
		p.leaveProgram()
	} else {
		p.client.Close()
	}
	close(p.died)
	if isIdle {
		p.close()
		return
	}
	// A loop of retries would spin on a closed pool or an ended context.
	// It gets the time to reach the dialer, which ends it.
	time.AfterFunc(time.Second, p.cancel)
}

// close comes after kill, once the process has no job.
func (p *Process) close() {
	p.cancel()
	if p.program != nil {
		p.leaveProgram() // once more, for what it has begun since
		p.run.db.keep(p.program)
		return
	}
	_ = p.DB.Close()
	p.cleanUp()
}

func (p *Process) cleanUp() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	if len(cleanups) == 0 {
		return
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, cleanup := range slices.Backward(cleanups) {
			cleanup()
		}
	}()
	select {
	case <-done:
	case <-time.After(time.Second): // a pool waits for ever for a connection that its handler has not given back
	}
}
