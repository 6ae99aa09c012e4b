package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// This file finds the step that made a balance wrong, and says why it did.

func (t *telling) whyWrong(w Wrong) string {
	payments := t.rows.where(func(r *row) bool { return r.hasPaid() && payee(r.raw) == w.User })
	slices.SortStableFunc(payments, func(a, b *row) int { return cmp.Compare(a.raw.CommittedAt, b.raw.CommittedAt) })
	missed := t.missedTry(w.User, payments)

	switch {
	case t.Messages == nil:
		return t.whySenderFails(w)
	case missed != nil && (w.Has < w.Want || t.NewestWins):
		return t.whyMissed(missed)
	case len(payments) == 0:
		return ""
	case t.NewestWins:
		return t.whyOverwritten(payments)
	case w.Has > w.Want:
		return t.whyOverpaid(payments)
	}
	last := payments[len(payments)-1]
	last.Mark = Harm
	return sentences(fmt.Sprintf("%s does not give %s all that was meant", last.ref(), w.User))
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	var said []string
	for _, sentence := range all {
		if sentence != "" {
			said = append(said, strings.ToUpper(sentence[:1])+sentence[1:]+".")
		}
	}
	return strings.Join(said, " ")
}

func (t *telling) says(r *row) string { return t.Messages[max(r.raw.Input, 1)-1].Says }

func (t *telling) whyOverpaid(payments rows) string {
	harm := payments[len(payments)-1]
	harm.Mark = Harm
	user := payee(harm.raw)
	first := payments.last(func(r *row) bool { return r != harm && t.says(r) == t.says(harm) })

	outcome := fmt.Sprintf("%s gives %s more than was meant", harm.ref(), user)
	if first != nil {
		outcome = fmt.Sprintf("%s is paid at %s, and again at %s", user, first.ref(), harm.ref())
	}
	if race := t.race(harm); race != "" {
		return sentences(race, outcome)
	}

	guard := t.guardOf(harm)
	switch {
	case first == nil && t.Before == nil:
		return sentences(cmp.Or(t.earlierRace(harm), t.letsItPass(guard)), outcome)
	case guard == nil:
		return sentences(outcome, t.whyUnguarded(harm, first))
	}
	t.markGuard(guard)
	return sentences(outcome, t.whyLetThrough(guard))
}

// checksOf are the statements of a try that may have decided on its effect.
func (t *telling) checksOf(of *row) rows {
	return t.rows.tryOf(of).where(func(r *row) bool {
		return r.is("sql") && payee(r.raw) == "" && (isOwn(r.raw) && !isGrant(r.raw) || isReceipt(r.raw))
	})
}

func (r *row) looks() bool { return r.raw.Command == "SELECT" && len(r.raw.Tables) > 0 }

// guardOf is the check that has let an effect through, or nil.
func (t *telling) guardOf(effect *row) *row {
	checks := t.checksOf(effect).before(effect)
	guard := cmp.Or(checks.last((*row).looks), checks.last(func(r *row) bool { return len(r.raw.Tables) > 0 }))
	if guard == nil && isOwn(effect.raw) && strings.Contains(strings.ToUpper(effect.raw.Text), "WHERE") {
		return effect // which is its own guard
	}
	return guard
}

// markGuard marks it in every try.
func (t *telling) markGuard(guard *row) {
	for _, r := range t.rows {
		samePlace := r.raw.File == guard.raw.File && r.raw.Line == guard.raw.Line
		sameWork := r.raw.Command == guard.raw.Command && slices.Equal(r.raw.Tables, guard.raw.Tables)
		if r.Kind == "sql" && r.Mark == "" && samePlace && sameWork {
			r.Mark = Guard
		}
	}
}

// race says how an effect's guard has missed another consumer's work, or returns "".
func (t *telling) race(effect *row) string {
	guard := t.guardOf(effect)
	if guard == nil || guard.raw.Resumed {
		return ""
	}
	unseen := t.rows.last(func(r *row) bool {
		overlaps := r.raw.Number < effect.raw.CommittedAt && r.raw.CommittedAt > guard.raw.Number
		return r.Consumer != effect.Consumer && r.hasPaid() && overlaps
	})
	if unseen == nil {
		return ""
	}
	t.markGuard(guard)
	return fmt.Sprintf("%s's guard at %s runs before %s commits at %s, so it does not see %[3]s's work",
		effect.Consumer, guard.ref(), unseen.Consumer, t.rows.commitOf(unseen).ref())
}

// letsItPass takes a guard that may be nil.
func (t *telling) letsItPass(guard *row) string {
	if guard == nil || guard.Mark == Harm {
		return ""
	}
	t.markGuard(guard)
	return "the handler goes on after its check at " + guard.ref()
}

// earlierRace is one between other users' messages, which may have left a wrong count behind.
func (t *telling) earlierRace(harm *row) string {
	for _, paid := range slices.Backward(t.rows.before(harm).where((*row).hasPaid)) {
		if race := t.race(paid); race != "" {
			return race
		}
	}
	return ""
}

// whyUnguarded takes the first payment, which may be nil.
func (t *telling) whyUnguarded(harm, first *row) string {
	const remembers = "the handler keeps whom it has paid in its memory"
	crash := t.rows.before(harm).last((*row).isCrash)
	switch {
	case t.Remembers && first != nil && first.Consumer != harm.Consumer:
		return fmt.Sprintf("%s, and %s has a memory of its own", remembers, harm.Consumer)
	case t.Remembers && crash != nil:
		return fmt.Sprintf("%s, and the crash at %s has emptied that", remembers, crash.ref())
	case t.Remembers:
		return "what the handler keeps in its memory does not tell it that this is a repeat"
	}
	if late := t.checksOf(harm).last(func(r *row) bool { return len(r.raw.Tables) > 0 }); late != nil {
		t.markGuard(late)
		return "the guard at " + late.ref() + " comes after the grant, and does not undo it"
	}
	return "there is no guard: nothing checks whether " + payee(harm.raw) + " has been paid"
}

// whyLetThrough can blame the id or the clock, because a search tries a plain repeat before either.
func (t *telling) whyLetThrough(guard *row) string {
	the := "the guard at " + guard.ref()
	arrival := t.rows.tryOf(guard)[0].raw
	spent := t.rows.before(guard).last(func(r *row) bool { return r.Kind == spend })
	earlier := t.rows.before(guard).last(func(r *row) bool {
		return r.Mark == Guard && t.says(r) == t.says(guard) && r.raw.CommittedAt > 0
	})
	sameKey := earlier != nil && slices.Equal(keyOf(earlier), keyOf(guard))

	switch {
	case !guard.looks() && len(guard.raw.Changes) == 0:
		return the + " finds that the work is done, but the handler grants all the same"
	case spent != nil:
		return fmt.Sprintf("%s looks at something that the spend at %s has changed", the, spent.ref())
	case arrival.Fault == explore.Later && sameKey:
		return fmt.Sprintf("%s depends on the clock. To let 400 days pass, the check has moved the date of %s back",
			the, earlier.ref())
	case arrival.Fault == explore.Later:
		return the + " depends on the clock: 400 days later, it no longer knows the message"
	case arrival.NewID:
		return the + " knows a message only by its id, and the repeat has a new one"
	case t.Before != nil && arrival.Fault == "":
		return the + " does not recognise what has happened before step 1"
	case sameKey:
		return the + " writes its row anew, which counts as a change, and so it stops nothing"
	case earlier != nil:
		return fmt.Sprintf("%s takes the repeat for something new, because its key is not that of %s", the, earlier.ref())
	case guard.looks() && !t.hasFilled(guard):
		return the + " looks in a table to which the handler has written nothing"
	}
	return the + " takes the repeat for something new"
}

// hasFilled says that an earlier step has committed a change to a table that a guard reads.
func (t *telling) hasFilled(guard *row) bool {
	isRead := func(c explore.Change) bool { return slices.Contains(guard.raw.Tables, c.Table) }
	return t.rows.before(guard).last(func(r *row) bool {
		return r.raw.CommittedAt > 0 && slices.ContainsFunc(r.raw.Changes, isRead)
	}) != nil
}

// keyOf is the row that a guard has written, or nil.
func keyOf(guard *row) explore.Row {
	if len(guard.raw.Changes) == 0 {
		return nil
	}
	return guard.raw.Changes[0].New
}

func (t *telling) whyOverwritten(writes rows) string {
	harm := writes[len(writes)-1]
	harm.Mark = Harm
	newer := writes.last(func(r *row) bool { return r.raw.Input > harm.raw.Input })
	if newer == nil {
		return sentences(harm.ref() + " does not write the balance that its message has")
	}
	return sentences(t.race(harm), fmt.Sprintf("%s writes an older balance over the newer one of %s",
		harm.ref(), newer.ref()))
}

// whyHeld explains the last try, which has had no effect.
func (t *telling) whyHeld() string {
	try := t.rows.tryOf(t.rows.last((*row).opensTry))
	guard := t.checksOf(try[0]).last(func(r *row) bool { return len(r.raw.Changes) == 0 })
	if guard == nil || try.last((*row).hasPaid) != nil {
		return ""
	}
	t.markGuard(guard)
	written := t.writerOf(guard)
	wait := try.last(func(r *row) bool { return r.raw.WaitsFor != "" && r.Mark == Guard })
	if written == nil || wait == nil {
		return sentences(fmt.Sprintf("the guard at %s stops the repeat", guard.ref()))
	}
	return sentences(
		fmt.Sprintf("%s commits the guard's row of %s together with the grant", written.Consumer, written.ref()),
		fmt.Sprintf("%s's guard waits for that at %s, finds the row at %s, and so %[1]s grants nothing",
			guard.Consumer, wait.ref(), guard.ref()),
		"a crash undoes both writes, or neither")
}
