package retention

import (
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
)

// Age is a positive duration as an operator types it: 90s, 720h, 30d or 1d12h.
type Age time.Duration

const day = 24 * time.Hour

// UnmarshalText accepts only spellings that have one meaning.
func (a *Age) UnmarshalText(typed []byte) error {
	age, err := operation.ParseDuration(string(typed))
	if err != nil {
		return err
	}
	if age <= 0 {
		return fmt.Errorf("the duration must be above zero, found %s", text.Quote(strings.TrimSpace(string(typed))))
	}
	*a = Age(age)
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (a Age) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (a Age) String() string {
	age := time.Duration(a)
	days := int64(age / day)
	if age%day == 0 && days <= math.MaxUint16 {
		return fmt.Sprint(days, "d")
	}
	return age.String()
}
