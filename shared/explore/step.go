package explore

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// This file is a process's side of a step: it stops, and the run says what is to happen.

var (
	errBroken   = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	errTooEarly = errors.New("the function that builds a ledger's contracts must not use its process yet")
)

// stepOutside is a step that no rollback takes back.
func (p *Process) stepOutside(s Step, do func()) error {
	if p.run == nil {
		return errTooEarly
	}
	s.lasting = true
	s.locate()
	return p.step(s, func(*Step) { do() })
}

// step stops until the run lets it go on. do is the step itself, and adds its result.
func (p *Process) step(s Step, do func(*Step)) error {
	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	if p.run.watchful {
		time.Sleep(watchBeforeStep)
	}
	if err := p.checkHandling(s); err != nil {
		return err
	}
	if err := p.confirmAck(); err != nil {
		return err
	}
	p.steps.Add(1)
	return p.stopBefore(s, do)
}

func (p *Process) stopBefore(s Step, do func(*Step)) error {
	site := s.site()
	if p.run.telling && s.File == "" && s.Kind != "ack" && p.program == nil {
		_, where := findGoroutines(p.label) // it waits for the driver, which waits for this
		s.place(where)
	}

	verdict := make(chan Fault, 1)
	p.report(event{stop: &stop{Step: s, site: site, verdict: verdict}})
	select {
	case s.Fault = <-verdict:
	case <-p.died:
		return errDead
	}

	if s.Fault != Error {
		do(&s)
	}
	if s.Fault == Error && p.program != nil {
		s.Result = "it times out"
	}
	if s.reply.Error != "" { // there is no reply to lose
		s.Fault = ""
	}
	p.tell(s)
	if s.Fault != "" {
		return errBroken
	}
	return nil
}

// checkHandling refuses a step of a process that has died, or that has no job.
func (p *Process) checkHandling(s Step) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.killed:
		return errDead
	case p.phase != handling:
		p.workedLate = true
		if !p.run.watchful || p.steps.Load() > 0 { // or else post has a diagnosis for it
			p.run.search.loseSight(p.run.search.lateWork(s))
		}
		return errDead
	}
	return nil
}

func (p *Process) isKilled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.killed
}

func (p *Process) isHandling() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.phase == handling
}

func (p *Process) report(e event) {
	e.process = p
	select {
	case p.run.events <- e:
	case <-p.died:
	}
}

const acks = "acks the message"

// confirmAck makes a step of an Ack that has been called since the last one.
// Until then the broker has not heard of it.
func (p *Process) confirmAck() error {
	if p.delivery == nil || !closed(p.delivery.Acked()) {
		return nil
	}
	p.delivery = nil
	return p.stopBefore(Step{Kind: "ack", Text: acks}, func(*Step) {})
}

// tell adds a step to the story.
func (p *Process) tell(s Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.told = append(p.told, s)
}

func (p *Process) collect() (steps []Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	steps = p.told
	p.told = nil
	return steps
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
