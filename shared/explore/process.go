package explore

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
)

// Process is one copy of the program, from its start to its crash. It handles one
// message at a time. Whatever it does through DB, Publisher and Call is a step:
// it stops before each, and the explorer decides what happens next.
type Process struct {
	DB        *sql.DB // its driver is lib/pq
	Publisher message.Publisher

	run    *run
	label  string // of its goroutines
	ctx    context.Context
	cancel context.CancelFunc
	died   chan struct{}

	handler    message.HandlerFunc
	middleware []message.HandlerMiddleware
	ledger     seam.Explorer

	oneStep  sync.Mutex       // held from a stop to the end of that step
	delivery *message.Message // until its ack

	mu      sync.Mutex
	killed  bool
	working bool
	conns   []*conn
	told    []Step // that the run has yet to collect
}

// Call stands for a call to another system, such as "charge ann 50". The rule
// sees the calls that were made. Its error is one that the explorer has injected.
func (p *Process) Call(what string) error {
	return p.step(Step{Kind: "call", Text: "calls out: " + what, lasting: true}, func() (string, error) {
		p.run.outside.addCall(what)
		return "", nil
	})
}

// AddMiddleware wraps the handler, as the method of a Watermill router does. Call it while building the handler.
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
		s := Step{Kind: "publish", Text: "publishes to " + topic + ": " + dataOf(m), lasting: true}
		err := pub.process.step(s, func() (string, error) {
			pub.process.run.outside.addPublished(Published{Topic: topic, Message: fresh(m)})
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	errDead   = errors.New("the process has ended")
	errBroken = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
)

// step stops until the run says what is to happen. do is the step itself, and returns its result for the story.
func (p *Process) step(s Step, do func() (result string, err error)) error {
	if s.File == "" {
		s.locate()
	}
	if p.run == nil {
		return errors.New("the function that builds a ledger's contracts must not use its process yet")
	}

	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	if err := p.checkWorking(s); err != nil {
		return err
	}
	if err := p.confirmAck(); err != nil {
		return err
	}
	return p.stopBefore(s, do)
}

func (p *Process) stopBefore(s Step, do func() (result string, err error)) (err error) {
	verdict := make(chan Fault, 1)
	p.report(event{stop: &stop{Step: s, verdict: verdict}})
	select {
	case s.Fault = <-verdict:
	case <-p.died:
		return errDead
	}

	if s.Fault != Error {
		s.Result, err = do()
	}
	switch {
	case err != nil:
		s.Fault = ""
		s.Result = "error: " + err.Error()
	case s.Fault != "":
		err = errBroken
	}
	p.tell(s)
	return err
}

func (p *Process) checkWorking(s Step) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.working {
		p.run.search.note("A goroutine went on working" + s.at() + " after the handler had returned. " +
			"The explorer refused that step: finish the work before you return.")
	}
	if closed(p.died) || !p.working {
		return errDead
	}
	return nil
}

func (p *Process) report(e event) {
	e.process = p
	select {
	case p.run.events <- e:
	case <-p.died:
	}
}

// confirmAck makes a step of an Ack that has been called since the last one.
// Until then the broker has not heard of it.
func (p *Process) confirmAck() error {
	if p.delivery == nil || !closed(p.delivery.Acked()) {
		return nil
	}
	p.delivery = nil
	return p.stopBefore(Step{Kind: "ack", Text: "acks the message"}, func() (string, error) { return "", nil })
}

// tell adds a step to the story.
func (p *Process) tell(s Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.told = append(p.told, s)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *Process) collect() (steps []Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	steps = p.told
	p.told = nil
	return steps
}

func (p *Process) connections() []*conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.conns)
}

// kill rolls back and closes the connections.
// The handler's code may go on for a moment, but nothing that it does has an effect.
func (p *Process) kill() {
	disconnect := func() {
		for _, c := range p.connections() {
			c.interrupt()
		}
	}
	disconnect()
	close(p.died)
	disconnect() // any that it has opened meanwhile

	p.mu.Lock()
	p.killed = true
	working := p.working
	p.mu.Unlock()
	if !working {
		p.close()
		return
	}
	// A loop of retries would spin on a closed pool or an ended context.
	// It gets the time to reach Connect, which ends it.
	time.AfterFunc(time.Second, p.cancel)
}

func (p *Process) close() {
	p.cancel()
	_ = p.DB.Close()
}
