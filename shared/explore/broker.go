package explore

import (
	"fmt"
	"slices"
	"sync"
)

// This file is the run's part as the broker: it hands out jobs, and takes back those that failed.

// outside is what has left the processes.
type outside struct {
	mu        sync.Mutex
	published []Published
	calls     []string
	answers   []Answer
}

func (o *outside) addPublished(published Published) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.published = append(o.published, published)
}

func (o *outside) addCall(call string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls = append(o.calls, call)
}

func (o *outside) addAnswer(answer Answer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answers = append(o.answers, answer)
}

func (o *outside) publishedSince(count int) []Published {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.published[count:])
}

// take gives the current consumer a job from the queue.
func (r *run) take(place int) {
	j := r.queue[place]
	r.queue = slices.Delete(r.queue, place, place+1)
	if place > 0 {
		r.begin(j, Reorder)
	} else {
		r.begin(j, "")
	}
}

func (r *run) repeatOf(m move) *job {
	if m.n == 0 {
		return &job{kind: backgroundJob, again: " again"}
	}
	j := &job{number: int(m.n), input: r.inputs[m.n-1], again: " again"}
	faults := faultsOf[m.action]
	if slices.Contains(faults, Later) {
		j.again += ", 400 days later"
	}
	if !slices.Contains(faults, NewID) {
		return j
	}

	copies := len(r.newIDs)
	j.again += ", under a new id"
	j.newID = true
	j.message = r.search.underNewID(j.message, func(old string) string {
		id := idLike(old, copies)
		r.newIDs = append(r.newIDs, id, old)
		return id
	})
	return j
}

// begin gives a job to the current consumer, which is idle.
func (r *run) begin(j *job, fault Fault) {
	c := &r.consumers[r.current]
	if c.process == nil {
		c.process = r.newProcess()
	}
	if j.kind != sendJob && !slices.Contains(r.begun, j.number) {
		r.begun = append(r.begun, j.number)
	}

	j.began = len(r.story)
	j.spent = 0
	j.injected = false
	c.job = j
	c.running = true
	c.steps = 0

	opening := j.opening()
	opening.Fault = fault
	r.tell(r.current, opening)
	c.process.start(*j)
}

// end takes a consumer's job back.
func (r *run) end(i int) {
	c := &r.consumers[i]
	j := c.job
	end := c.end
	defer func() {
		c.job = nil
		c.end = nil
	}()

	switch {
	case end.diagnosis != nil:
		r.diagnose(i, end.diagnosis)
		return
	case end.err != nil:
		r.tell(i, Step{Kind: "error", Text: "returns an error", Result: end.err.Error()})
	case j.kind != inputJob:
		r.tell(i, Step{Kind: "done", Text: "finishes " + j.name()})
		if j.kind == sendJob {
			r.sent = true
		}
	}
	r.finish(j, end.err == nil)

	switch {
	case j.kind == sendJob && end.err != nil && r.schedule.token() == undisturbed:
		says := "Send fails with no fault at all: " + end.err.Error()
		r.diagnosis = diagnosed(KeepsFailing, says).withDetail(end.err.Error())
	case len(j.refusals) == mostRefusals:
		r.story = r.story[:j.refusals[1]]
		says := fmt.Sprintf(
			"The handler fails on %s %d times in a row, so it would be tried for ever. The last error: %v",
			j.name(), mostRefusals, end.err)
		if g := c.process.program; g != nil {
			says += g.running.Load().Output()
		}
		r.diagnosis = diagnosed(KeepsFailing, says).withDetail(end.err.Error())
	}
}

const mostRefusals = 10

// finish queues what follows from a job: itself, if it is not done, and the background work.
func (r *run) finish(j *job, succeeded bool) {
	if succeeded || j.kind == sendJob || j.acked {
		for _, other := range r.queue {
			other.refusals = nil
		}
	} else {
		r.requeue(j)
	}

	r.jobEnded = true
	hasBackground := r.search.Background != nil || r.search.ledgerCalls
	if hasBackground && !j.isBackground() {
		r.planBackground()
	}
}

func (r *run) planBackground() {
	if !slices.ContainsFunc(r.queue, (*job).isBackground) {
		r.queue = append(r.queue, &job{kind: backgroundJob})
	}
}

// requeue gives a job another try. One that has failed by itself goes last if it may:
// it may need what a later job does.
func (r *run) requeue(j *job) {
	j.again = " again, since it did not finish"
	if j.message != nil {
		j.again = " again, since it was not acked"
	}
	j.tries++
	if !j.injected {
		j.refusals = append(j.refusals, j.began)
	}

	if !j.injected && r.search.Bounds.varies(Reorder) {
		r.queue = append(r.queue, j)
	} else {
		r.queue = slices.Insert(r.queue, 0, j)
	}
}

// diagnose ends the schedule. The diagnosis says what the consumer did.
func (r *run) diagnose(i int, d *diagnosis) {
	if r.diagnosis == nil {
		d.says = "Consumer " + consumerName(i) + " " + d.says
		r.diagnosis = d
	}
}
