package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
)

// job is a piece of work for a process: a delivery, the call of Send, or a round of background work.
type job struct {
	kind    jobKind
	number  int              // of the message, from 1
	message *message.Message // as it is on the broker
	again   string           // why it comes once more, for the story

	acked    bool
	began    int           // how many steps the story had then
	spent    time.Duration // by the handler and its statements
	injected bool          // this try has met a failure
	refusals []int         // where each try began that has failed by itself, since the last success of any job
}

type jobKind int

const (
	deliveryJob jobKind = iota
	sendJob
	backgroundJob
)

func (j *job) name() string {
	switch j.kind {
	case sendJob:
		return "Send"
	case backgroundJob:
		return "the background work"
	default:
		return fmt.Sprint("message ", j.number)
	}
}

func (j *job) isBackground() bool { return j.kind == backgroundJob }

// opening is the step with which the job begins.
func (j *job) opening() Step {
	if j.kind != deliveryJob {
		return Step{Kind: "start", Text: "starts " + j.name() + j.again}
	}
	if j.again != "" {
		return Step{Kind: "receive", Text: "gets " + j.name() + j.again}
	}
	return Step{Kind: "receive", Text: "gets " + j.name() + ": " + dataOf(j.message)}
}

// ending is how a job ended, if its process did not crash.
type ending struct {
	err       error
	diagnosis string // what the handler did that no handler may do
}

func (r *run) newProcess() *Process {
	p := &Process{run: r, label: r.search.nextLabel(), died: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(seam.WithExplorer(r.search.life, &p.ledger))
	p.DB = sql.OpenDB(&connector{process: p})
	p.Publisher = publisher{process: p}
	return p
}

// start does a job in a goroutine, which reports each stop and the end to the run.
func (p *Process) start(j *job) {
	var delivery *message.Message
	if j.kind == deliveryJob {
		delivery = fresh(j.message)
	}
	p.mu.Lock()
	p.working = true
	p.delivery = delivery
	p.mu.Unlock()

	kind := j.kind
	ended := make(chan struct{})
	p.run.jobs = append(p.run.jobs, ended)
	go func() {
		defer close(ended)
		p.doJob(kind, delivery)
	}()
}

// doJob reports how the job has ended, also if it panics or ends its goroutine.
func (p *Process) doJob(kind jobKind, delivery *message.Message) {
	ctx, cancel := context.WithCancel(pprof.WithLabels(p.ctx, pprof.Labels(labelKey, p.label)))
	pprof.SetGoroutineLabels(ctx)

	end := ending{diagnosis: "ends its goroutine without returning, as t.Fatal does. Return an error instead."}
	defer func() {
		if cause := recover(); cause != nil {
			var site Step
			site.locate()
			end.diagnosis = fmt.Sprintf("panics%s: %v", site.at(), cause)
		}
		killed := p.stopWorking()
		cancel()
		if killed {
			p.close()
		}
		p.report(event{end: &end})
	}()

	err := p.work(ctx, kind, delivery)
	end = ending{err: err, diagnosis: p.leftOpen()}
	if delivery != nil && end.diagnosis == "" {
		end.err = p.ack(delivery, err)
	}
}

func (p *Process) stopWorking() (killed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.working = false
	return p.killed
}

func (p *Process) work(ctx context.Context, kind jobKind, delivery *message.Message) error {
	subject := p.run.search.Subject
	if p.handler == nil {
		if err := p.build(ctx); err != nil {
			return err
		}
	}

	switch kind {
	case sendJob:
		return subject.Send(ctx, p)
	case backgroundJob:
		if err := p.workOffLedgersQueues(ctx); err != nil {
			return err
		}
		if err := p.makeLedgersCalls(ctx); err != nil {
			return err
		}
		if subject.Background == nil {
			return nil
		}
		return subject.Background(ctx, p)
	}
	delivery.SetContext(ctx)
	_, err := p.handler(delivery)
	return err
}

func (p *Process) build(ctx context.Context) (err error) {
	if err := p.DB.PingContext(ctx); err != nil { // as a program does when it starts
		return err
	}

	var handler message.NoPublishHandlerFunc
	subject := p.run.search.Subject
	switch {
	case subject.Handler != nil:
		handler = subject.Handler(p)
	case subject.Ledger != nil:
		handler, err = p.buildLedger(ctx)
		if err != nil {
			return err
		}
	}

	p.handler = func(msg *message.Message) ([]*message.Message, error) { return nil, handler(msg) }
	for _, wrap := range slices.Backward(p.middleware) {
		p.handler = wrap(p.handler)
	}
	return nil
}

// ack does what a router does once the handler has returned.
func (p *Process) ack(delivery *message.Message, err error) error {
	if err == nil && !delivery.Ack() {
		return errors.New("the handler called Nack")
	}
	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	return cmp.Or(p.confirmAck(), err)
}
