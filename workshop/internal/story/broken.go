package story

import (
	"slices"

	"example.com/bonuslab/shared/explore"
)

// Breakdown is how a handler has failed to finish its work.
type Breakdown struct {
	Does string // for a row of its own, such as "panics"; not needed if a step shows it
	File string
	Line int

	Step int // the number of the explorer's step that shows it, or 0
	Why  string
}

// TellBreakdown is for a story that could not be finished. It ends with the harm.
func (s Setting) TellBreakdown(steps []explore.Step, b Breakdown) Story {
	if b.Step > 0 {
		steps = steps[:b.Step]
	}
	t := &telling{Setting: s, rows: s.rowsOf(steps)}
	if b.Step == 0 || len(t.rows) == 0 {
		last := explore.Step{Number: len(steps) + 1, Consumer: "A"}
		if len(steps) > 0 {
			last.Consumer = steps[len(steps)-1].Consumer
			last.Try = steps[len(steps)-1].Try
		}
		end := Step{Consumer: last.Consumer, Kind: "error", Text: b.Does, File: b.File, Line: b.Line}
		t.rows = append(t.rows, &row{Step: end, raw: last})
	}
	t.rows[len(t.rows)-1].Mark = Harm
	t.rows = t.rows.withoutRetries()

	story := Story{Before: s.Before, Why: b.Why}
	for i, r := range t.shortened() {
		r.Number = i + 1
		story.Steps = append(story.Steps, r.Step)
	}
	return story
}

// withoutRetries tells only the first of the ledger's attempts at a message that it ends by parking.
func (all rows) withoutRetries() rows {
	end := all[len(all)-1]
	rollbacks := all.where(func(r *row) bool { return r.Kind == "rollback" })
	if parking(end.raw) == nil || len(rollbacks) < 2 {
		return all
	}
	end.Text = "has tried it again and again, and " + end.Text
	return all.where(func(r *row) bool { return r.raw.Number <= rollbacks[0].raw.Number || r == end })
}

// Refused is the handler's statement that PostgreSQL has refused in the last try at a message, if there is one.
func Refused(steps []explore.Step) (explore.Step, bool) {
	return firstOfLastTry(steps, func(s explore.Step) bool { return s.Error != "" && !s.Ledger })
}

// EndsTransaction is the step of that try at which the handler's own code commits or rolls back.
func EndsTransaction(steps []explore.Step) (explore.Step, bool) {
	return firstOfLastTry(steps, func(s explore.Step) bool {
		return (s.Kind == "commit" || s.Kind == "rollback") && s.File != "" && isOwn(s)
	})
}

// GivesUp is the step of that try at which its error shows, or at which the ledger parks the message.
func GivesUp(steps []explore.Step) (explore.Step, bool) {
	return firstOfLastTry(steps, func(s explore.Step) bool { return s.Kind == "error" || parking(s) != nil })
}

// Sends is the first step that publishes a message, or puts one into the outbox.
func Sends(steps []explore.Step) (explore.Step, bool) {
	return firstOfLastTry(steps, func(s explore.Step) bool { return s.Kind == "publish" || inserted(s, "outbox") != nil })
}

// firstOfLastTry also looks at what follows that try, such as the ledger's retries.
func firstOfLastTry(steps []explore.Step, is func(explore.Step) bool) (explore.Step, bool) {
	from := 0
	for i, s := range steps {
		if s.Kind == "receive" {
			from = i
		}
	}
	if i := slices.IndexFunc(steps[from:], is); i >= 0 {
		return steps[from+i], true
	}
	return explore.Step{}, false
}
