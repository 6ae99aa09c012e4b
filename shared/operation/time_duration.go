package operation

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/bonuslab/shared/text"
)

var errMinutesOrMonths = errors.New("may mean minutes or months; write 30m for minutes, or 30d for days")

// ParseDuration reads a duration as an operator types it: 90s, 720h, 30d or 1d12h.
// It accepts only spellings that have one meaning.
func ParseDuration(typed string) (time.Duration, error) {
	value := strings.TrimSpace(typed)
	days, afterDays := cutDays(strings.ToLower(value))
	rest, err := time.ParseDuration(afterDays)
	if err != nil || rest > math.MaxInt64-days {
		return 0, fmt.Errorf("%s is not a duration; write a number and a unit (s, m, h or d), such as 720h or 30d",
			text.Quote(value))
	}
	if strings.HasSuffix(value, "M") {
		return 0, fmt.Errorf("%s %w", text.Quote(value), errMinutesOrMonths)
	}
	return days + rest, nil
}

// cutDays takes off the one unit that time.ParseDuration lacks.
func cutDays(value string) (days time.Duration, rest string) {
	before, after, found := strings.Cut(value, "d")
	if !found {
		return 0, value
	}
	count, err := strconv.ParseUint(before, 10, 16)
	if err != nil {
		return 0, value
	}
	// The zero makes an empty rest a duration, and one with a sign none.
	return time.Duration(count) * 24 * time.Hour, "0s" + after
}
