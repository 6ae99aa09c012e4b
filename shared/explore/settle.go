package explore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/shared/explore/internal/wire"
)

// settle waits until no consumer can go on by itself: each is idle, has stopped
// before a step, or waits for a lock. Only PostgreSQL is believed about the last.
func (r *run) settle(ctx context.Context) error {
	waited := r.waiting()
	pause := time.Millisecond
	for r.any(consumer.isRunning) {
		if r.any(consumer.progresses) {
			select {
			case e := <-r.events:
				r.receive(e)
				continue
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(pause):
				r.charge(pause)
				pause = min(2*pause, 20*time.Millisecond)
			}
		}

		if err := r.askWhoWaits(ctx); err != nil {
			return err
		}
		slow := slices.IndexFunc(r.consumers, func(c consumer) bool {
			return c.progresses() && c.job.spent > r.search.Bounds.Patience
		})
		if slow >= 0 && len(r.events) == 0 {
			r.hang(slow)
		}
		if r.diagnosis != nil || !r.any(consumer.progresses) {
			break
		}
	}

	if waited > 1 && r.waiting() < waited {
		r.raced = true
	}
	if err := r.programError(); err != nil {
		return err
	}
	r.collect()
	return r.planWork(ctx)
}

// programError is why a Program cannot be run at all, or nil.
func (r *run) programError() error {
	for _, c := range r.consumers {
		if c.end != nil && errors.Is(c.end.err, errProgram) {
			return c.end.err
		}
	}
	return nil
}

// planWork queues what the latest steps have given rise to.
func (r *run) planWork(ctx context.Context) error {
	defer func() { r.jobEnded = false }()
	if err := r.deliverPublished(ctx); err != nil {
		return err
	}
	return r.planQueueWork(ctx)
}

// charge counts a pause against those who caused it.
// It is not the time that has passed, which on a busy machine is far more.
func (r *run) charge(pause time.Duration) {
	for _, c := range r.consumers {
		if c.progresses() && !c.process.starting.Load() {
			c.job.spent += pause
		}
	}
}

func (r *run) any(is func(consumer) bool) bool { return slices.ContainsFunc(r.consumers, is) }

func (r *run) waiting() (count int) {
	for _, c := range r.consumers {
		if c.waits() {
			count++
		}
	}
	return count
}

func (r *run) receive(e event) {
	for i := range r.consumers {
		c := &r.consumers[i]
		if c.process == e.process && c.job != nil && c.end == nil {
			c.stop = e.stop
			c.end = e.end
			c.running = false
			c.waitsFor = ""
		}
	}
}

// askWhoWaits sets waitsFor. If consumers wait for each other, it makes one statement fail as PostgreSQL would.
func (r *run) askWhoWaits(ctx context.Context) error {
	for i := range r.consumers {
		r.consumers[i].waitsFor = ""
	}
	conns := r.openConns()
	if len(conns) < 2 {
		return nil
	}
	pids := slices.Sorted(maps.Keys(conns))
	blockers, err := r.db.Blockers(ctx, pids)
	if err != nil {
		return fmt.Errorf("ask who waits for a lock: %w", err)
	}

	for _, i := range r.consumersFrom(r.current) { // the latest to move has closed the circle, if there is one
		c := &r.consumers[i]
		for _, pid := range pids {
			waiter := conns[pid]
			if waiter.owner != i || len(blockers[pid]) == 0 || !c.running {
				continue
			}
			if waitsForItself(blockers, pid) {
				waiter.BlameForDeadlock()
				return r.db.Cancel(ctx, pid)
			}
			if holder, ok := conns[blockers[pid][0]]; ok {
				c.waitsFor = consumerName(holder.owner)
				r.waitedToPrepare = r.waitedToPrepare || waiter.IsPreparing()
			}
		}
	}
	return nil
}

// ownedConn is a connection, with the consumer that has it.
type ownedConn struct {
	*wire.Conn
	owner int
}

// openConns are those that can hold a lock or wait for one, by the id of their server process.
func (r *run) openConns() map[int64]ownedConn {
	conns := map[int64]ownedConn{}
	for i, c := range r.consumers {
		if c.process == nil {
			continue
		}
		for _, conn := range c.process.client.Conns() {
			if !conn.IsBlamed() {
				conns[conn.PID] = ownedConn{Conn: conn, owner: i}
			}
		}
	}
	return conns
}

func waitsForItself(blockers map[int64][]int64, pid int64) bool {
	reached := slices.Clone(blockers[pid])
	for i := 0; i < len(reached); i++ {
		for _, next := range blockers[reached[i]] {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, pid)
}

const mostSteps = 1000 // of one job

// collect puts what has happened into the story, the consumer that moved first,
// and takes back the jobs that have ended.
func (r *run) collect() {
	for _, i := range r.consumersFrom(r.current) {
		c := &r.consumers[i]
		if c.job == nil {
			continue
		}
		r.tell(i, c.newSteps()...)
		switch {
		case c.end != nil:
			r.end(i)
		case c.steps > mostSteps:
			r.story = r.story[:c.job.began+20]
			says := fmt.Sprintf("is in a loop: after %d steps it has come to %s again.", mostSteps, c.stop.site)
			r.diagnose(i, diagnosed(Loops, says).at(c.stop.caller()))
		}
	}
	r.diagnoseStuck()
}

// newSteps are those that the story lacks. A wait for a lock is one, and its end is another.
func (c *consumer) newSteps() []Step {
	steps := c.process.collect()
	if c.toldWait && len(steps) > 0 {
		steps[0].Resumed = true
		c.toldWait = false
	}
	if c.waits() && !c.toldWait && c.stop != nil {
		waiting := c.stop.Step
		waiting.WaitsFor = c.waitsFor
		steps = append(steps, waiting)
		c.toldWait = true
	}
	return steps
}

// diagnoseStuck ends the schedule if a consumer waits for a lock, and nobody can go on to free it.
func (r *run) diagnoseStuck() {
	stuck := slices.IndexFunc(r.consumers, consumer.waits)
	if stuck < 0 || r.any(consumer.canMove) {
		return
	}
	holder := r.consumers[stuck].waitsFor
	says := "hangs: it waits for a lock that " + holder + " will never give back."
	if holder == consumerName(stuck) {
		says = "hangs: it waits for a lock that it holds itself, on another connection. " +
			"Is that statement outside its transaction?"
	}
	r.diagnose(stuck, diagnosed(WaitsForLock, says))
}

func (r *run) hang(i int) {
	c := &r.consumers[i]
	_, where := findGoroutines(c.process.label)
	r.hung = true
	r.tell(i, c.process.collect()...)
	r.story = r.story[:min(len(r.story), c.job.began+30)]
	says := fmt.Sprintf("hangs%s: %s is not done after %s. If it is only slow, raise Bounds.Patience.",
		at(where), c.job.name(), r.search.Bounds.Patience)
	r.diagnose(i, diagnosed(Hangs, says).at(where))
}
