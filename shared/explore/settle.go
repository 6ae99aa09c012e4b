package explore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// settle waits until no consumer can go on by itself: each is idle, has stopped
// before a step, or waits for a lock. Only PostgreSQL is believed about the last.
func (r *run) settle(ctx context.Context) error {
	waited := r.waiting()
	for pause := time.Millisecond; r.any(func(c consumer) bool { return c.running }); {
		if r.any(func(c consumer) bool { return c.running && c.waitsFor == "" }) {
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
			return c.running && c.waitsFor == "" && c.job.spent > r.search.Bounds.Patience
		})
		if slow >= 0 && len(r.events) == 0 {
			r.hang(slow)
		}
		if r.diagnosis != "" || !r.any(func(c consumer) bool { return c.running && c.waitsFor == "" }) {
			break
		}
	}
	r.raced = r.raced || waited > 1 && r.waiting() < waited
	r.collect()
	return nil
}

// charge counts a pause against those who caused it. It is not the time that has passed, which on a busy machine is far more.
func (r *run) charge(pause time.Duration) {
	for _, c := range r.consumers {
		if c.running && c.waitsFor == "" {
			c.job.spent += pause
		}
	}
}

func (r *run) any(is func(consumer) bool) bool { return slices.ContainsFunc(r.consumers, is) }

func (r *run) waiting() (count int) {
	for _, c := range r.consumers {
		if c.waitsFor != "" {
			count++
		}
	}
	return count
}

func (r *run) receive(e event) {
	for i := range r.consumers {
		if c := &r.consumers[i]; c.process == e.process && c.job != nil && c.end == nil {
			c.stop, c.end, c.running, c.waitsFor = e.stop, e.end, false, ""
		}
	}
}

// askWhoWaits sets waitsFor. If consumers wait for each other, it makes one statement fail as PostgreSQL would.
func (r *run) askWhoWaits(ctx context.Context) error {
	owners, conns := map[int64]int{}, map[int64]*conn{}
	for i := range r.consumers {
		c := &r.consumers[i]
		if c.waitsFor = ""; c.process != nil {
			for _, conn := range c.process.connections() {
				if conn.IsValid() && !conn.victim.Load() {
					owners[conn.session.PID], conns[conn.session.PID] = i, conn
				}
			}
		}
	}
	if len(conns) < 2 {
		return nil
	}
	pids := slices.Sorted(maps.Keys(conns))
	blockers, err := r.db.Blockers(ctx, pids)
	if err != nil {
		return fmt.Errorf("ask who waits for a lock: %w", err)
	}
	for offset := range r.consumers { // the latest to move has closed the circle, if there is one
		i := (r.current + offset) % len(r.consumers)
		for _, pid := range pids {
			if owners[pid] != i || len(blockers[pid]) == 0 || !r.consumers[i].running {
				continue
			}
			if waitsForItself(blockers, pid) {
				conns[pid].victim.Store(true)
				return r.db.Cancel(ctx, conns[pid].session)
			}
			if holder, known := owners[blockers[pid][0]]; known {
				r.consumers[i].waitsFor = consumerName(holder)
			}
		}
	}
	return nil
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

// collect puts what has happened into the story, the consumer that moved first, and takes back the jobs that have ended.
func (r *run) collect() {
	for offset := range r.consumers {
		i := (r.current + offset) % len(r.consumers)
		c := &r.consumers[i]
		if c.job == nil {
			continue
		}
		steps := c.process.collect()
		if c.toldWait && len(steps) > 0 {
			c.toldWait, steps[0].Resumed = false, true
		}
		if c.waitsFor != "" && !c.toldWait && c.stop != nil {
			waiting := c.stop.Step
			waiting.WaitsFor = c.waitsFor
			c.toldWait, steps = true, append(steps, waiting)
		}
		r.tell(i, steps...)
		if c.end != nil {
			r.end(i)
		} else if c.steps > mostSteps {
			r.story = r.story[:c.job.began+20]
			r.diagnose(i, fmt.Sprintf("is in a loop: after %d steps it has come to %s again.", mostSteps, c.stop.site()))
		}
	}
	stuck := slices.IndexFunc(r.consumers, func(c consumer) bool { return c.waitsFor != "" })
	if stuck < 0 || r.any(func(c consumer) bool { return c.job != nil && !c.running }) {
		return
	}
	if holder := r.consumers[stuck].waitsFor; holder == consumerName(stuck) {
		r.diagnose(stuck, "hangs: it waits for a lock that it holds itself, on another connection. Is that statement outside its transaction?")
	} else {
		r.diagnose(stuck, "hangs: it waits for a lock that "+holder+" will never give back.")
	}
}

func (r *run) hang(i int) {
	c := &r.consumers[i]
	_, where := findGoroutines(c.process.label)
	r.hung = true
	r.tell(i, c.process.collect()...)
	r.story = r.story[:min(len(r.story), c.job.began+30)]
	r.diagnose(i, fmt.Sprintf("hangs%s: %s is not done after %s. If it is only slow, raise Bounds.Patience.", where.at(), c.job.name(), r.search.Bounds.Patience))
}
