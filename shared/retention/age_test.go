package retention_test

import (
	"testing"
	"time"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/retention"
)

func TestAnAgeAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]time.Duration{
		"1s":       time.Second,
		"30m":      30 * time.Minute,
		"720h":     720 * time.Hour,
		" 30D\r\n": 720 * time.Hour,
		"1d12H":    36 * time.Hour,
		"1.5h":     90 * time.Minute,
	} {
		var age, again retention.Age
		Check(t, age.UnmarshalText([]byte(typed)))
		Equal(t, typed, time.Duration(age), want)
		Check(t, again.UnmarshalText(Must(age.MarshalText())(t)))
		Equal(t, typed+", written and read", again, age)
	}
}

func TestASenselessAgeNamesItsCause(t *testing.T) {
	for typed, cause := range map[string]string{
		"0":              "above zero",
		"0d":             "above zero",
		"-1h":            "above zero",
		"1M":             "minutes or months",
		"30":             "a number and a unit",
		"":               "a number and a unit",
		"soon":           "not a duration",
		"-1d":            "not a duration",
		"1d-1h":          "not a duration",
		"1y":             "not a duration",
		"65535d2000000h": "not a duration",
	} {
		Refused(t, new(retention.Age).UnmarshalText([]byte(typed)), cause)
	}
}
