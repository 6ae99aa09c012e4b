package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

// job is a piece of work for a process: a delivery, a request, the call of Send, or a round of background work.
type job struct {
	kind   jobKind
	number int    // of its input, from 1
	input         // a message is as it is on the broker
	again  string // why it comes once more, for the story
	newID  bool

	digest   digest // of its input, once that is known
	acked    bool
	began    int           // how many steps the story had then
	spent    time.Duration // by the handler and its statements
	tries    int           // that have failed
	injected bool          // this try has met a failure
	refusals []int         // where each try began that has failed by itself, since the last success of any job
}

type jobKind int

const (
	inputJob jobKind = iota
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
		return j.label
	}
}

func (j *job) isBackground() bool { return j.kind == backgroundJob }

// opening is the step with which the job begins.
func (j *job) opening() Step {
	if j.kind != inputJob {
		return Step{Kind: "start", Text: "starts " + j.name() + j.again}
	}
	if j.again != "" {
		return Step{Kind: "receive", Text: "gets " + j.name() + j.again, NewID: j.newID}
	}
	return Step{Kind: "receive", Text: "gets " + j.name() + j.says()}
}

// ending is how a job ended, if its process did not crash.
type ending struct {
	err       error
	diagnosis *diagnosis // what the handler did that no handler may do
}

// start does a job in a goroutine, which reports each stop and the end to the run.
func (p *Process) start(j job) {
	p.steps.Store(0)
	p.enter(handling)

	ended := make(chan struct{})
	p.jobEnded = ended
	p.run.jobs = append(p.run.jobs, ended)
	go func() {
		defer close(ended)
		p.doJob(j)
	}()
}

func (p *Process) enter(next phase) (killed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase = next
	return p.killed
}

// doJob reports how the job has ended, also if it panics or ends its goroutine.
func (p *Process) doJob(j job) {
	ctx, cancel := context.WithCancel(pprof.WithLabels(p.ctx, pprof.Labels(labelKey, p.label)))
	pprof.SetGoroutineLabels(ctx)

	const exits = "ends its goroutine without returning, as t.Fatal does. Return an error instead."
	end := ending{diagnosis: diagnosed(Panics, exits)}
	defer func() {
		if cause := recover(); cause != nil {
			where := findCaller()
			says := fmt.Sprintf("panics%s: %v", at(where), cause)
			end.diagnosis = diagnosed(Panics, says).at(where).withDetail(fmt.Sprint(cause))
		}
		killed := p.enter(idle)
		cancel()
		if killed {
			p.close()
		}
		p.report(event{end: &end})
	}()
	end = p.work(ctx, j)
}

func (p *Process) work(ctx context.Context, j job) ending {
	if p.program != nil {
		return p.post(ctx, j)
	}
	if p.built == nil {
		if err := p.build(ctx); err != nil {
			return ending{err: err}
		}
	}

	switch {
	case j.kind == sendJob:
		return p.returned(p.run.search.Send(ctx, p))
	case j.kind == backgroundJob:
		return p.returned(p.workInBackground(ctx))
	case j.request != nil:
		return p.serve(ctx, j)
	}
	return p.deliver(ctx, j)
}

// returned comes when the subject's code is done with a job.
func (p *Process) returned(err error) ending {
	p.enter(acking)
	return ending{err: err, diagnosis: p.leftOpen()}
}

func (p *Process) workInBackground(ctx context.Context) error {
	if err := p.workOffLedgersQueues(ctx); err != nil {
		return err
	}
	if err := p.makeLedgersCalls(ctx); err != nil {
		return err
	}
	if p.run.search.Background == nil {
		return nil
	}
	return p.run.search.Background(ctx, p)
}

// deliver does what a router does: it calls the handler, and acks unless that fails.
func (p *Process) deliver(ctx context.Context, j job) ending {
	delivery := fresh(j.message)
	delivery.SetContext(ctx)
	p.expectAck(delivery)
	defer p.expectAck(nil)

	_, err := p.built.handlers[j.receiver](delivery)
	end := p.returned(err)
	if end.diagnosis != nil {
		return end
	}
	if err == nil && !delivery.Ack() {
		return ending{err: errors.New("the handler called Nack")}
	}

	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	return ending{err: cmp.Or(p.confirmAck(), err)}
}

func (p *Process) expectAck(delivery *message.Message) {
	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	p.delivery = delivery
}
