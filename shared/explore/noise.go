package explore

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// noise knows which values differ from run to run by themselves: new UUIDs, and times from the clock.
type noise struct {
	from time.Time // a time from here up to the present counts as "now"

	ids     map[string]bool // the UUIDs that are the same in every run
	times   map[int64]bool  // likewise, in microseconds
	columns map[string]bool // whose values have differed between two undisturbed runs

	inputsHaveToday bool
}

// A token is a UUID, a date with or without a time, or a number that could be a Unix time.
var token = regexp.MustCompile(uuidPattern +
	`|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?` +
	`|\b[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b`)

const uuidPattern = `(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`

func isUUID(found string) bool { return len(found) == 36 && found[8] == '-' }

func (s *search) newNoise() *noise {
	const slack = time.Minute // for the migrations, and for another machine's clock
	n := &noise{
		from:    s.opened.Add(-slack),
		ids:     map[string]bool{},
		times:   map[int64]bool{},
		columns: map[string]bool{},
	}
	for _, row := range s.template.Rows {
		n.know(row)
	}
	for _, in := range s.inputs() {
		said := fmt.Sprint(in.request)
		if in.message != nil {
			said = fmt.Sprint(in.message.UUID, " ", in.message.Metadata, " ", string(in.message.Payload))
		}
		n.know(said)
		n.inputsHaveToday = n.inputsHaveToday || slices.ContainsFunc(token.FindAllString(said, -1), n.isToday)
	}
	return n
}

func (n *noise) know(text string) {
	for _, found := range token.FindAllString(text, -1) {
		if t, isTime := readTime(found, time.UTC); isTime {
			n.times[t.UnixMicro()] = true
			n.times[t.Round(time.Microsecond).UnixMicro()] = true // as PostgreSQL stores it
		} else {
			n.ids[strings.ToLower(found)] = true
		}
	}
}

// valuesByColumn has all the values of each "table.column", as text.
type valuesByColumn map[string][]string

func (r *run) readValues(ctx context.Context) (valuesByColumn, error) {
	values := valuesByColumn{}
	for _, name := range r.db.Touched() {
		err := r.db.Rewrite(ctx, r.search.template.Table(name), func(column, value string) string {
			values[name+"."+column] = append(values[name+"."+column], value)
			return value
		})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// awaitNextSecond lets a time that is cut to whole seconds differ in the next run, if it follows the clock.
func (n *noise) awaitNextSecond(written valuesByColumn) {
	for _, values := range written {
		for _, found := range token.FindAllString(strings.Join(values, " "), -1) {
			t, isTime := readTime(found, time.UTC)
			if isTime && !isDate(found) && t.Nanosecond() == 0 && !n.times[t.UnixMicro()] {
				time.Sleep(time.Second)
				return
			}
		}
	}
}

// learn compares what two undisturbed runs have left.
func (n *noise) learn(one, other valuesByColumn) {
	seenOnce := map[string]bool{}
	for column, values := range one {
		n.columns[column] = !slices.Equal(slices.Sorted(slices.Values(values)), slices.Sorted(slices.Values(other[column])))
		for _, found := range token.FindAllString(strings.Join(values, " "), -1) {
			seenOnce[found] = true
		}
	}
	for _, values := range other {
		for _, found := range token.FindAllString(strings.Join(values, " "), -1) {
			if seenOnce[found] && !isDate(found) {
				n.know(found)
			}
		}
	}
}

func (n *noise) isNewID(found string) bool { return isUUID(found) && !n.ids[strings.ToLower(found)] }

const (
	aNewID = "(a new id)"
	now    = "now"
)

// steady writes a value as it is in every run. column is "" for one that is in none.
func (n *noise) steady(column, value string) string {
	if len(value) < len(time.DateOnly) {
		return value
	}
	return token.ReplaceAllStringFunc(value, func(found string) string {
		if n.isNewID(found) {
			return aNewID
		}
		return n.steadyTime(column, found)
	})
}

func (n *noise) steadyTime(column, found string) string {
	t, isTime := readTime(found, time.UTC)
	switch {
	case !isTime, n.times[t.UnixMicro()] && t.Nanosecond() != 0: // a whole second may be the clock's too
		return found
	case n.isNow(found), n.isNow(moveBack(found)):
		return now
	case n.isToday(moveBack(found)):
		return moveBack(found)
	case !n.columns[column] || n.times[t.UnixMicro()] || isDate(found):
		return found
	}

	// It is the clock's time plus something. The clock has moved a little since.
	return fmt.Sprintf("now%+.0fmin", math.Floor((time.Until(t) + 15*time.Second).Minutes()))
}

// isNow takes a time without a zone for either UTC or the machine's own.
func (n *noise) isNow(found string) bool {
	within := func(zone *time.Location) bool {
		t, isTime := readTime(found, zone)
		return isTime && t.After(n.from) && time.Until(t) < 5*time.Second
	}
	return !isDate(found) && (within(time.UTC) || within(time.Local))
}

// isPresent says that a token is now or today, also by the clock that the fault Later has moved.
func (n *noise) isPresent(found string) bool { return n.isToday(found) || n.isToday(moveBack(found)) }

func (n *noise) isToday(found string) bool {
	isOn := func(day time.Time) bool { return strings.HasPrefix(found, day.Format(time.DateOnly)) }
	return n.isNow(found) || isOn(n.from.UTC()) || isOn(time.Now())
}

// isDate says that a token is a day, or the midnight with which one begins.
func isDate(found string) bool {
	if isUUID(found) || !isWritten(found) {
		return false
	}
	return len(found) == len(time.DateOnly) || strings.HasPrefix(found[11:], "00:00:00")
}

// isWritten says that a token begins with a date, and so is no number and no UUID.
func isWritten(found string) bool { return found[4] == '-' }

var timeLayouts = []string{
	"2006-01-02 15:04:05Z07",
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05Z0700",
	time.DateTime,
	time.DateOnly,
}

func readTime(found string, zone *time.Location) (_ time.Time, isTime bool) {
	if isUUID(found) {
		return time.Time{}, false
	}
	if !isWritten(found) {
		seconds, _ := strconv.ParseInt(found[:10], 10, 64)
		fraction := strings.ReplaceAll(found[10:], ".", "") + "000000000"
		nanoseconds, _ := strconv.ParseInt(fraction[:9], 10, 64)
		return time.Unix(seconds, nanoseconds), true
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, strings.Replace(found, "T", " ", 1), zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func (n *noise) newIDsIn(value string) []string {
	return slices.DeleteFunc(token.FindAllString(value, -1), func(found string) bool { return !n.isNewID(found) })
}
