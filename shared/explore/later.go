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
func moveBack(found string) string { return moveBy(-muchLater, found) }

func moveBy(days time.Duration, found string) string {
	t, isTime := readTime(found, time.UTC)
	switch {
	case !isTime:
		return found
	case isWritten(found):
		day, _ := time.Parse(time.DateOnly, found[:10])
		return day.Add(days).Format(time.DateOnly) + found[10:]
	}
	return fmt.Sprint(t.Add(days).Unix(), found[10:])
}

func letsTimePass(token string) bool {
	s, _ := parseToken(token) // replay reports the error
	return slices.ContainsFunc(s.choices, func(c choice) bool { return c.action.fault() == Later })
}

func (r *run) letTimePass(ctx context.Context) error {
	r.clock.Advance(muchLater)
	r.moved = map[string]string{}
	refused, err := r.rewriteTimes(ctx, func(t sandbox.Table, column, found string) string {
		if !r.isFromClock(t, column, found) {
			return found
		}
		r.moved[moveBack(found)] = found
		return moveBack(found)
	})
	for _, table := range refused {
		r.search.note("Time has not passed in " + table + ", whose constraints allow no time that is 400 days old.")
	}
	return err
}

// undoLater leaves a table alone if that would make two rows one, as it does when a guard has expired.
// For the default rule, a time such as "in 30 days" that was written afterwards lies that much later.
func (r *run) undoLater(ctx context.Context) error {
	if len(r.moved) == 0 {
		return nil
	}
	_, err := r.rewriteTimes(ctx, func(t sandbox.Table, column, found string) string {
		original, wasMoved := r.moved[found]
		switch {
		case wasMoved:
			return original
		case r.search.usual != nil && r.isFromClock(t, column, found) && !r.search.noise.isPresent(found):
			return moveBy(muchLater, found)
		}
		return found
	})
	return err
}

// rewriteTimes leaves out the tables that follow the run's own clock. It names those whose constraints have refused.
func (r *run) rewriteTimes(
	ctx context.Context, change func(t sandbox.Table, column, found string) string,
) (refused []string, _ error) {
	for _, name := range r.db.Touched() {
		t := r.search.template.Table(name)
		if r.search.isPlumbing(t) {
			continue
		}
		err := r.db.Rewrite(ctx, t, func(column, value string) string {
			return token.ReplaceAllStringFunc(value, func(found string) string { return change(t, column, found) })
		})
		switch {
		case strings.HasPrefix(pgerr.Code(err), "23"): // an integrity constraint
			refused = append(refused, t.Root)
		case err != nil:
			return nil, fmt.Errorf("let time pass in %s: %w", name, err)
		}
	}
	return refused, nil
}

func (r *run) isFromClock(t sandbox.Table, column, found string) bool {
	n := r.search.noise
	at, isTime := readTime(found, time.UTC)
	isGiven := n.times[at.UnixMicro()]
	switch {
	case !isTime:
		return false
	case beginsPresentPeriod(at) && r.takesDateFromServer(t, column):
		return true
	case !isDate(found):
		return !isGiven && (n.isNow(found) || n.columns[t.Name+"."+column])
	case r.takesDateFromServer(t, column):
		return at.After(n.from) && !isGiven
	case !n.isToday(found):
		return false
	case n.inputsHaveToday:
		r.search.note("Time has not passed for the date in " + t.Name + "." + column + ", since it may be a " +
			"message's own. If it comes from the clock, give the messages an earlier date.")
		return false
	}
	return true
}

// beginsPresentPeriod says that this hour, day, week, month or year has begun at a time, in UTC.
func beginsPresentPeriod(at time.Time) bool {
	const day = 24 * time.Hour
	present := time.Now().UTC()
	starts := []time.Time{
		present.Truncate(time.Hour),
		present.Truncate(day),
		present.Truncate(7 * day), // the zero time was a Monday
		time.Date(present.Year(), present.Month(), 1, 0, 0, 0, 0, time.UTC),
		time.Date(present.Year(), time.January, 1, 0, 0, 0, 0, time.UTC),
	}
	return slices.ContainsFunc(starts, at.Equal)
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
