package retention

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/bonuslab/shared/text"
)

// Age is a positive duration as an operator types it: 90s, 720h, 30d or 1d12h.
type Age time.Duration

const day = 24 * time.Hour

// UnmarshalText accepts only spellings that have one meaning.
func (a *Age) UnmarshalText(typed []byte) error {
	value := strings.TrimSpace(string(typed))
	if strings.HasSuffix(value, "M") {
		return fmt.Errorf("%s may mean minutes or months; write 30m for minutes, or 30d for days", text.Quote(value))
	}
	rest, days := strings.ToLower(value), uint64(0)
	if count, after, found := strings.Cut(rest, "d"); found {
		if parsed, err := strconv.ParseUint(count, 10, 16); err == nil {
			rest, days = "0s"+after, parsed
		}
	}
	age, err := time.ParseDuration(rest)
	switch whole := time.Duration(days) * day; {
	case err != nil || age > math.MaxInt64-whole:
		return fmt.Errorf("%s is not a duration; write a number and a unit (s, m, h or d), such as 720h or 30d", text.Quote(value))
	case age+whole <= 0:
		return fmt.Errorf("the duration must be above zero, found %s", text.Quote(value))
	default:
		*a = Age(age + whole)
		return nil
	}
}

// MarshalText writes what UnmarshalText reads.
func (a Age) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (a Age) String() string {
	if days := int64(time.Duration(a) / day); time.Duration(a)%day == 0 && days <= math.MaxUint16 {
		return fmt.Sprint(days, "d")
	}
	return time.Duration(a).String()
}
