package operation_test

import (
	"testing"
	"time"

	"example.com/bonuslab/shared/operation"
	. "example.com/bonuslab/shared/pgtest"
)

func TestATimeIsReadInEverySpellingThatHasOneMeaning(t *testing.T) {
	var at operation.Time
	for _, typed := range []string{
		"2026-01-05", " 2026/1/5 ", "2026-01-05 00:00", "2026-01-05t00:00:00z",
		"2026-01-05 00:00:00Z", "2026-01-05 00:00:00 UTC",
		"2026-01-05T02:00:00.000+02:00", "2026-01-04 19:00:00 -0500", "2026-01-05 01:00:00+01",
	} {
		Check(t, at.UnmarshalText([]byte(typed)))
		Equal(t, typed, at.SQL().UTC(), time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC))
	}
	for _, typed := range []string{"05/01/2026", "2026-13-01", "2026-01-05 10:00 PM", "yesterday", ""} {
		Refused(t, at.UnmarshalText([]byte(typed)), "put the year first")
	}
}

func TestADurationMeansThatLongAgo(t *testing.T) {
	var at operation.Time
	for typed, ago := range map[string]time.Duration{
		"0":     0,
		"2h":    2 * time.Hour,
		"-2h":   2 * time.Hour,
		"1d":    24 * time.Hour,
		"-1d":   24 * time.Hour,
		"1D12H": 36 * time.Hour,
	} {
		Check(t, at.UnmarshalText([]byte(typed)))
		Equal(t, typed, time.Since(*at.SQL()).Round(time.Hour), ago)
	}
	Refused(t, at.UnmarshalText([]byte("1M")), "minutes or months")
}
