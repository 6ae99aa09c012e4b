package explore

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/explore/internal/sandbox"
)

// The clocks of PostgreSQL and of a program cannot be moved on. So for the fault Later,
// the times that they have written are moved back, and put right again before the rule looks.

const muchLater = 400 * 24 * time.Hour

// moveBack returns a token as it would have been written that much earlier.
func moveBack(found string) string {
	t, isTime := readTime(found, time.UTC)
	switch {
	case !isTime:
		return found
	case isWritten(found):
		day, _ := time.Parse(time.DateOnly, found[:10])
		return day.Add(-muchLater).Format(time.DateOnly) + found[10:]
	}
	return fmt.Sprint(t.Add(-muchLater).Unix(), found[10:])
}

func letsTimePass(token string) bool {
	s, _ := parseToken(token) // replay reports the error
	return slices.ContainsFunc(s.choices, func(c choice) bool { return c.action.fault() == Later })
}

func (r *run) letTimePass(ctx context.Context) error {
	r.clock.Advance(muchLater)
	r.moved = map[string]string{}
	return r.rewriteTimes(ctx, func(t sandbox.Table, column, found string) string {
		if !r.isFromClock(t, column, found) {
			return found
		}
		r.moved[moveBack(found)] = found
		return moveBack(found)
	})
}

// undoLater leaves a table alone if that would make two rows one, as it does when a guard has expired.
func (r *run) undoLater(ctx context.Context) error {
	if len(r.moved) == 0 {
		return nil
	}
	return r.rewriteTimes(ctx, func(_ sandbox.Table, _, found string) string {
		if original, wasMoved := r.moved[found]; wasMoved {
			return original
		}
		return found
	})
}

// rewriteTimes leaves out the tables that follow the run's own clock. A table's constraints have the last word.
func (r *run) rewriteTimes(ctx context.Context, change func(t sandbox.Table, column, found string) string) error {
	for _, name := range r.db.Touched() {
		t := r.search.template.Table(name)
		if r.search.isPlumbing(t) {
			continue
		}
		err := r.db.Rewrite(ctx, t, func(column, value string) string {
			return token.ReplaceAllStringFunc(value, func(found string) string { return change(t, column, found) })
		})
		if err != nil && !strings.HasPrefix(pgerr.Code(err), "23") { // an integrity constraint
			return fmt.Errorf("let time pass in %s: %w", name, err)
		}
	}
	return nil
}

func (r *run) isFromClock(t sandbox.Table, column, found string) bool {
	n := r.search.noise
	at, isTime := readTime(found, time.UTC)
	switch {
	case !isTime:
		return false
	case !isDate(found):
		return !n.times[at.UnixMicro()] && (n.isNow(found) || n.columns[t.Name+"."+column])
	case r.takesDateFromServer(t, column):
		return n.isToday(found) || at.After(n.from) && !n.times[at.UnixMicro()]
	}
	if n.isToday(found) && n.inputsHaveToday {
		r.search.note("Time has not passed for today's date in " + t.Name + "." + column + ", since a message has " +
			"that date too. If it comes from the clock, give the messages an earlier date.")
		return false
	}
	return n.isToday(found)
}

var serversDate = regexp.MustCompile(`current_date|(date\(|to_char\(|cast\(|date_trunc\(\?, ?)` + serversTime +
	`|` + serversTime + `( at time zone \?\))?::date`)

const serversTime = `(now\(\)|current_timestamp|localtimestamp|clock_timestamp\(\))`

func (r *run) takesDateFromServer(t sandbox.Table, column string) bool {
	byDefault := func(c sandbox.Column) bool { return c.Name == column && c.Generated }
	byStatement := func(s Step) bool {
		return slices.Contains(s.changedTables(), t.Name) && serversDate.MatchString(s.statement.Shape)
	}
	return slices.ContainsFunc(t.Columns, byDefault) || slices.ContainsFunc(r.story, byStatement)
}

// isPlumbing says that a table is the ledger's or the outbox's.
func (s *search) isPlumbing(t sandbox.Table) bool {
	ofLedger := s.Ledger != nil && strings.HasPrefix(t.Name, "ledger_")
	ofOutbox := s.forwardsOutbox() && slices.Contains(outboxTables, t.Name)
	return ofLedger || ofOutbox
}
