package operation

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/shared/text"
)

// Time is a moment as an operator types it. Without a zone it is UTC, as in
// every report. A duration such as 2h or 3d means that long ago.
type Time time.Time

// UnmarshalText accepts only spellings that have one meaning.
func (t *Time) UnmarshalText(typed []byte) error {
	parsed, err := ParseTime(string(typed), time.Now())
	*t = Time(parsed)
	return err
}

// ParseTime reads a Time. A duration counts back from now.
func ParseTime(typed string, now time.Time) (time.Time, error) {
	value := strings.TrimSpace(typed)
	date, isDate := parseDate(value)
	if isDate {
		return date, nil
	}
	ago, err := ParseDuration(strings.TrimPrefix(value, "-"))
	if errors.Is(err, errMinutesOrMonths) {
		return time.Time{}, err
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot tell which time %s is; put the year first, as in 2026-01-05 or "+
			"2026-01-05T10:00:00Z, or write 2h for two hours ago and 3d for three days ago", text.Quote(value))
	}
	return now.Add(-ago.Abs()), nil
}

var toRFC3339 = strings.NewReplacer("/", "-", " UTC", "Z", " +", "+", " -", "-", " ", "T")

func parseDate(value string) (time.Time, bool) {
	plain := toRFC3339.Replace(strings.ToUpper(value))
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			parsed, err := time.Parse("2006-1-2"+clock+zone, plain)
			if err == nil && parsed.Year() > 1 {
				return parsed, true
			}
		}
	}
	return time.Time{}, false
}

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return time.Time(t).UTC().MarshalText() }

// SQL is the time as a query parameter: null if t is nil.
func (t *Time) SQL() *time.Time { return (*time.Time)(t) }

// Stamp writes a time for a report.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }
