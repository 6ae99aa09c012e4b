package explore

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/bonuslab/shared/explore/internal/wire"
)

// Many schedules cannot differ from another, and are left out in two ways.
//
// A crash after a statement that has committed nothing leaves what a crash before it does.
//
// And different faults often lead to one state: whichever statement of a transaction fails, the tables
// and the queue are the same afterwards. Each such schedule is played, but only the first is given further faults.
// A process's memory is part of the state, and cannot be seen. So the search watches whether any job
// ever acts differently on the same answers. If one does, it takes no two states for one.

// crashIsAsBefore says that a consumer has just taken a step that its crash would undo.
func (r *run) crashIsAsBefore(i int) bool {
	if r.search.Bounds.Exhaustive || len(r.schedule.choices) > r.chosen { // a token may name any crash
		return false
	}
	leavesGap := r.search.template.HasSequences && r.consumers[i].stop.Kind == "commit" // no rollback returns a number
	return i == r.current && r.undoable && !leavesGap
}

// digest stands for a longer description.
type digest uint64

var digestSeed = maphash.MakeSeed()

func (d digest) with(parts ...string) digest {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	maphash.WriteComparable(&h, d)
	for _, part := range parts {
		maphash.WriteComparable(&h, part)
	}
	return digest(h.Sum64())
}

func (d digest) and(other digest) digest {
	return digest(maphash.Comparable(digestSeed, [2]digest{d, other}))
}

// history is what a job has been through.
type history struct {
	seen   digest // by the handler: its input, its steps and their answers
	unseen digest // the rows that it has changed, and when it has taken its snapshots
}

// reaction is what a job did next, after all that it had seen.
type reaction struct{ seen, did digest }

// hiddenState matches statements whose effect outlasts a job, and which no table reports.
var hiddenState = regexp.MustCompile(`advisory_lock|^create (\w+ )?temp|^refresh materialized`)

// record follows a step as the story gets it.
func (r *run) record(c *consumer, s Step) {
	h := &c.history
	if s.Kind == "receive" || s.Kind == "start" {
		*h = history{seen: r.digestOfInput(c.job).with(strconv.FormatBool(r.moved != nil))}
		return
	}
	if s.WaitsFor != "" || s.tx != nil && s.tx.digest == 0 && s.Kind != "begin" {
		h.unseen = h.unseen.and(r.committed)
	}
	if s.WaitsFor != "" {
		return
	}

	r.hasHiddenState = r.hasHiddenState || hiddenState.MatchString(s.statement.Shape)
	did := r.digestOfStep(s)
	r.reactions = append(r.reactions, reaction{seen: h.seen, did: did})
	answer := r.digestOfAnswer(s)
	changes := r.digestOfChanges(s.reply.Changes)
	h.seen = h.seen.and(did).and(answer)
	h.unseen = h.unseen.and(changes)

	switch {
	case s.tx != nil && s.Kind != "begin":
		r.recordInTransaction(s, did.and(answer).and(changes))
	case (s.lasting || s.outsideSees != "") && s.Fault != Error && s.Fault != Crash:
		r.sentOut = r.sentOut.and(did).with(r.search.noise.steady("", s.outsideSees))
	}
}

// recordInTransaction adds digests up, since the order of two commits shows in their rows if it matters.
func (r *run) recordInTransaction(s Step, step digest) {
	s.tx.digest = s.tx.digest.and(step)
	s.tx.changed = s.tx.changed || len(s.reply.Changes) > 0
	if s.reply.Committed && s.tx.changed {
		r.committed += s.tx.digest
		r.commits++
		s.tx.changed = false
	}
}

func (r *run) digestOfInput(j *job) digest {
	d := digest(j.kind).with(j.receiver.topic, strconv.FormatBool(j.receiver.isLedger), j.label)
	switch {
	case j.message == nil:
		return d
	case j.topic == "":
		return d.with(j.message.UUID)
	}
	return d.with(r.search.noise.steady("", j.message.UUID), r.search.noise.steady("", string(j.message.Payload)))
}

func (r *run) digestOfStep(s Step) digest {
	if strings.Contains(s.statement.Shape, "savepoint ") && s.statement.Kind == wire.Other { // whatever its name
		return digest(0).with(s.statement.Shape)
	}
	if s.Kind == "sql" && len(s.statement.Args) > 0 {
		return r.digestOfValues(digest(0).with(s.Text), s.statement.Args)
	}
	return digest(0).with(s.Kind, r.search.noise.steady("", s.Text))
}

func (r *run) digestOfAnswer(s Step) digest {
	d := digest(0).with(string(s.Fault), s.reply.Tag, s.reply.Error)
	for _, row := range s.reply.Rows {
		d = r.digestOfValues(d, row)
	}
	return d
}

func (r *run) digestOfValues(d digest, values []wire.Value) digest {
	for _, v := range values {
		d = d.with(r.search.noise.steady("", v.Text))
	}
	return d
}

// digestOfChanges keeps the order of rows that hold a time or a new id, since a query may sort by that.
func (r *run) digestOfChanges(changes []wire.Change) (d digest) {
	for _, change := range changes {
		written := r.search.noise.steady("", change.New)
		d = d.with(change.Table, r.search.noise.steady("", change.Old), written)
		if written != change.New {
			d = d.and(digest(r.commits))
		}
	}
	return d
}

// state is all that the rest of a schedule depends on. Which consumer is called A is no part of it.
func (r *run) state() digest {
	d := r.committed.and(r.sentOut).with(fmt.Sprint(r.sent, r.moved != nil, r.hasQueued, r.waited))
	for _, j := range r.queue {
		d = d.and(r.digestOfJob(j))
	}
	d = d.with(fmt.Sprint(slices.Sorted(slices.Values(r.begun))))
	for _, i := range r.consumersFrom(r.current) {
		c := &r.consumers[i]
		if !c.hasJob() {
			d = d.with("idle")
			continue
		}
		d = d.and(r.digestOfJob(c.job)).and(c.history.seen).and(c.history.unseen).with(strconv.FormatBool(c.waits()))
	}
	return d
}

// digestOfJob counts its tries, as a handler may that gives up after some.
func (r *run) digestOfJob(j *job) digest {
	if j.digest == 0 {
		j.digest = r.digestOfInput(j)
	}
	return j.digest.and(digest(j.tries)).and(digest(len(j.refusals)))
}

// nameBranches gives the same digest to branches that make one move in one state.
// It includes all that followed in this run, so a difference that shows later keeps them apart too.
func (r *run) nameBranches() {
	futures := make([]digest, len(r.states)+1)
	for turn := range slices.Backward(r.states) {
		futures[turn] = r.states[turn].and(futures[turn+1])
	}
	for i, branch := range r.branches {
		turn := branch.choices[len(branch.choices)-1].turn
		r.branches[i].same = branch.same.and(futures[turn])
	}
}

// digestOfBranch is the part of that digest which is known at its turn. A move is made once more
// after a fault that seems to have left no trace, since that is how a memory shows.
func (r *run) digestOfBranch(m move, faults []Fault) digest {
	consumer := slices.Index(r.consumersFrom(r.current), int(m.consumer))
	return digest(maphash.Comparable(digestSeed, [4]int{consumer, int(m.action), int(m.n), min(len(faults), 2)}))
}
