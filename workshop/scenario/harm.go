package scenario

import (
	"fmt"
	"slices"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// This file finds in the journal what has made a user's balance wrong, or has kept it right.

// explain gives the reason of the first user with each standing, and marks the entries of all.
func (p *Play) explain(v *Verdict, people []person) {
	entries, _ := p.Since(p.began)
	p.mu.Lock()
	stepEnds := slices.Clone(p.stepEnds)
	v.Answer = p.answer
	p.mu.Unlock()

	v.Why = []string{}
	if v.Answer != nil && v.Answer.Why != "" {
		v.Why = append(v.Why, v.Answer.Why)
	}
	told := map[Standing]bool{}
	for i, u := range v.Users {
		h := history{User: u, due: people[i].due, guard: p.Cast.Guard, entries: entries}
		harms, why := h.harm()
		v.Harms = append(v.Harms, numbersOf(harms)...)
		if u.Standing == Right {
			v.Guards = append(v.Guards, numbersOf(h.stoppedRepeats())...)
		}
		if why != "" && !told[u.Standing] {
			told[u.Standing] = true
			v.Why = append(v.Why, p.inStep(harms, stepEnds)+why+likewise(v.Standings[u.Standing]-1))
		}
	}

	for _, e := range entries {
		if e.Decision == ledger.HandlerFailed && !slices.Contains(v.Harms, e.Number) {
			v.Harms = append(v.Harms, e.Number)
		}
	}

	if len(v.Why) == 0 && v.Mark == MarkRight {
		v.Why = append(v.Why, whyRight(entries, v.Guards)...)
	}
}

func numbersOf(entries []stack.Entry) (numbers []int) {
	for _, e := range entries {
		numbers = append(numbers, e.Number)
	}
	return numbers
}

// inStep begins a reason with the step of its first harm. Free play has none.
func (p *Play) inStep(harms []stack.Entry, stepEnds []int) string {
	if len(harms) == 0 || len(p.scenario.Steps) < 2 {
		return ""
	}
	step, _ := slices.BinarySearch(stepEnds, harms[0].Number)
	return fmt.Sprintf("Step %d: ", step+1)
}

func likewise(others int) string {
	if others == 0 {
		return ""
	}
	return " Likewise for " + text.Count(others, "more user") + "."
}

// history is a user, and all that has been observed.
type history struct {
	User
	due     int64
	guard   string // of the lane
	entries []stack.Entry
}

func (h history) own(kind process.Kind) []stack.Entry {
	return slices.DeleteFunc(slices.Clone(h.entries), func(e stack.Entry) bool { return e.Kind != kind || e.User != h.ID })
}

func (h history) harm() (entries []stack.Entry, why string) {
	switch h.Standing {
	case Overpaid:
		return h.extraGrants()
	case Lost:
		return h.loss()
	case Parked:
		return h.parking(), "Bonus has parked " + h.Name + "'s message, and it waits for a person."
	case Unpaid:
		return h.shortfall()
	}
	return nil, ""
}

func (h history) shortfall() (harm []stack.Entry, why string) {
	decided := h.own(process.Decided)
	isNew := func(e stack.Entry) bool {
		hasPaid := func(other stack.Entry) bool { return other.Message == e.Message && other.Granted > 0 }
		return !slices.ContainsFunc(decided, hasPaid)
	}
	skipped := h.stoppedRepeats()
	if i := slices.IndexFunc(skipped, isNew); i >= 0 && h.Balance+bonus.WelcomeBonus <= h.Meant {
		return skipped[i : i+1], "The handler grants " + h.Name + " nothing for a message that is no repeat."
	}
	return decided[:min(1, len(decided))], h.Name + " is granted less than was meant."
}

func (h history) extraGrants() (extra []stack.Entry, why string) {
	var granted int64
	var paid []string // the messages before the first extra one
	for _, e := range h.own(process.Decided) {
		granted += e.Granted
		if e.Granted > 0 && granted > h.due {
			extra = append(extra, e)
		} else if e.Granted > 0 {
			paid = append(paid, e.Message)
		}
	}

	switch {
	case len(extra) == 0 || len(paid) == 0:
		return extra, h.Name + " is granted more than was meant."
	case slices.Contains(paid, extra[0].Message):
		return extra, "The same message comes twice, and nothing stops it from paying " + h.Name + " again."
	case h.guard == byID:
		return extra, "The repeat has a new id, so the guard does not know it, and " + h.Name + " is paid again."
	}
	return extra, "The message comes again under a new id, and nothing stops it from paying " + h.Name + " again."
}

func (h history) loss() (harm []stack.Entry, why string) {
	if vanished := h.own(process.Fired); len(vanished) > 0 {
		return vanished, h.Name + "'s message vanishes on its way to the bus, and nobody has sent it again."
	}
	if delivered := h.own(process.Delivered); len(delivered) > 0 {
		return h.firstAfter(delivered[0].Number, process.Acked),
			"Bonus acks " + h.Name + "'s message before it commits. After the kill, the bus does not deliver it again."
	}
	if saved := h.firstAfter(0, process.Saved); saved != nil {
		return saved, "Registration commits " + h.Name + " with no message, and is killed before it can publish one."
	}
	return nil, "No message about " + h.Name + " has reached bonus."
}

// firstAfter has one entry, or is nil.
func (h history) firstAfter(number int, kind process.Kind) []stack.Entry {
	i := slices.IndexFunc(h.entries, func(e stack.Entry) bool { return e.Number > number && e.Kind == kind })
	if i < 0 {
		return nil
	}
	return h.entries[i : i+1]
}

// parking goes by the message's id, since bonus does not know the user of a message that it cannot read.
func (h history) parking() []stack.Entry {
	return slices.DeleteFunc(slices.Clone(h.entries), func(e stack.Entry) bool {
		isOwn := slices.ContainsFunc(h.own(process.Delivered), func(d stack.Entry) bool { return d.Message == e.Message })
		return e.Decision == "" || !e.Decision.Parks() || !isOwn
	})
}

func (h history) stoppedRepeats() []stack.Entry {
	hadAnEffect := func(e stack.Entry) bool { return e.Granted > 0 || e.Decision.Parks() }
	return slices.DeleteFunc(h.own(process.Decided), hadAnEffect)
}

// whyRight has one reason, or none if nothing has gone wrong.
func whyRight(entries []stack.Entry, guards []int) []string {
	has := func(is func(stack.Entry) bool) bool { return slices.ContainsFunc(entries, is) }
	stoppedBy := func(d ledger.Decision) bool {
		return has(func(e stack.Entry) bool { return slices.Contains(guards, e.Number) && e.Decision == d })
	}
	switch {
	case stoppedBy(ledger.AlreadyPresent):
		return []string{"The handler's guard finds that the user has been paid, so a repeat grants nothing."}
	case stoppedBy(ledger.Suppressed):
		return []string{"The guard has a receipt for this message id, so a repeat grants nothing."}
	case has(func(e stack.Entry) bool { return e.Fault == process.BeforeCommit }):
		return []string{"The kill rolls the grant back. Nothing was acked, so the message comes again, and pays once."}
	case has(func(e stack.Entry) bool { return e.Fault == process.AfterCommit }):
		return []string{"The message was committed with the user, so the restarted service finds it, and sends it."}
	}
	return nil
}
