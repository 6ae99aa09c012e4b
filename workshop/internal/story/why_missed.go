package story

import (
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// This file explains an effect that is missing.

// missedTry is the last try at a fact about a user which has never had its effect, or nil.
func (t *telling) missedTry(user string, payments rows) rows {
	newest := ""
	for _, m := range t.Messages {
		if m.User == user {
			newest = m.Says
		}
	}
	arrival := t.rows.last(func(r *row) bool {
		if r.Kind != "receive" || t.Messages[r.raw.Input-1].User != user || t.NewestWins && t.says(r) != newest {
			return false
		}
		return payments.last(func(paid *row) bool { return t.says(paid) == t.says(r) }) == nil
	})
	if arrival == nil {
		return nil
	}
	return t.rows.tryOf(arrival)
}

func (t *telling) whyMissed(try rows) string {
	ack := try.last(func(r *row) bool { return r.is("ack") })
	if crash := try.last((*row).isCrash); ack != nil && crash != nil {
		ack.Mark = Harm
		return sentences(
			fmt.Sprintf("the ack at %s comes before anything is committed", ack.ref()),
			fmt.Sprintf("so after the crash at %s, the bus does not deliver the message again", crash.ref()))
	}

	if undone := try.last(func(r *row) bool { return payee(r.raw) != "" }); undone != nil {
		undone.Mark = Harm
		return sentences(undone.ref() + " is never committed, and the message is acked all the same")
	}
	if failed := try.last(func(r *row) bool { return r.isFailure() || r.raw.Error != "" }); failed != nil {
		failed.Mark = Harm
		return sentences(failed.ref() + " fails, and the message is acked all the same")
	}
	if guard := t.checksOf(try[0]).last(func(r *row) bool { return len(r.raw.Changes) == 0 }); guard != nil {
		return t.whyTurnedAway(guard)
	}

	if guard := t.checksOf(try[0]).last(func(r *row) bool { return len(r.raw.Changes) > 0 }); guard != nil {
		guard.Mark = Harm
		return sentences(
			fmt.Sprintf("%s writes its row for “%s”, and yet the handler stops there", guard.ref(), t.says(guard)),
			"the message is acked, so it does not come again")
	}

	end := try[len(try)-1]
	end.Mark = Harm
	said := fmt.Sprintf("the handler does nothing for “%s”, and %s tells the bus that it is done", t.says(end), end.ref())
	failed := t.rows.before(end).last(func(r *row) bool { return r.isFailure() && r.raw.Input == end.raw.Input })
	if t.Remembers && failed != nil {
		return sentences(said, fmt.Sprintf(
			"it remembers the try that has failed at %s, because no rollback reaches its memory", failed.ref()))
	}
	return sentences(said)
}

func (t *telling) whyTurnedAway(guard *row) string {
	t.markGuard(guard)
	written := t.writerOf(guard)
	if written != nil && t.says(written) == t.says(guard) {
		commit := t.rows.commitOf(written)
		if failure := t.rows.tryOf(written).last((*row).isFailure); failure != nil {
			commit.Mark = Harm
			return sentences(
				fmt.Sprintf("%s commits the guard's row without the grant, which %s then prevents",
					commit.ref(), failure.ref()),
				fmt.Sprintf("at %s the guard finds that row, and takes the work for done", guard.ref()))
		}
	}

	if written != nil && t.isForARepeat(written) {
		written.Mark = Harm
		return sentences(
			fmt.Sprintf("%s changes %s, although its message is a repeat", written.ref(), written.raw.Changes[0].Table),
			fmt.Sprintf("so the guard at %s turns “%s” away", guard.ref(), t.says(guard)))
	}

	guard.Mark = Harm
	said := fmt.Sprintf("the guard at %s turns “%s” away, although that has had no effect yet", guard.ref(), t.says(guard))
	if written == nil {
		return sentences(said, "the message is acked, so it does not come again")
	}
	return sentences(said, fmt.Sprintf("it goes by what %s has written for “%s”", written.ref(), t.says(written)))
}

func (t *telling) isForARepeat(step *row) bool {
	return t.rows.before(step).last(func(r *row) bool {
		return r.hasPaid() && r.raw.Try != step.raw.Try && t.says(r) == t.says(step)
	}) != nil
}

// writerOf is the earlier statement whose row a guard has met, or nil if that is not clear.
func (t *telling) writerOf(guard *row) *row {
	isMet := func(c explore.Change) bool {
		isNamed := func(cell explore.Cell) bool { return strings.Contains(guard.raw.Text, "'"+cell.Value+"'") }
		isCounter := c.Old != nil && c.New.Get("user_id") == ""
		return slices.Contains(guard.raw.Tables, c.Table) && (isCounter || slices.ContainsFunc(c.New, isNamed))
	}
	return t.rows.before(guard).last(func(r *row) bool {
		return r.Kind == "sql" && r.raw.CommittedAt > 0 && r.raw.Try != guard.raw.Try &&
			slices.ContainsFunc(r.raw.Changes, isMet)
	})
}

// whySenderFails is for a story in which registration must save a user and tell the bus.
func (t *telling) whySenderFails(w Wrong) string {
	committed := func(table string) *row {
		return t.rows.last(func(r *row) bool { return inserted(r.raw, table) != nil && r.raw.CommittedAt > 0 })
	}
	saved := committed("users")
	sent := t.rows.last(func(r *row) bool { return r.is("publish") || r == committed("outbox") })
	failure := t.rows.last(func(r *row) bool { return r.Mark == Fault })
	after := ""
	if failure != nil {
		after = ", because of " + failure.ref()
	}

	switch {
	case saved == nil && sent != nil:
		sent.Mark = Harm
		return sentences(sent.ref()+" sends the event, and nothing takes that back", "ann is then never saved"+after)
	case saved == nil:
		told := t.rows.last(func(r *row) bool { return r.Kind == "call" })
		told.Mark = Harm
		return sentences("ann is not saved"+after, told.ref()+" tells her that she is, so she will not try again")
	case sent == nil:
		commit := t.rows.commitOf(saved)
		commit.Mark = Harm
		return sentences(commit.ref()+" commits ann without her event", "no event ever tells bonus of her"+after)
	}
	sent.Mark = Harm
	return sentences(fmt.Sprintf("what %s sends leaves %s with %d", sent.ref(), w.User, w.Has))
}
