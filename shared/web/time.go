package web

import (
	"regexp"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/problem"
)

// lostPlus finds a zone such as +02:00 that was typed into a URL, where a plus stands for a space.
var lostPlus = regexp.MustCompile(`(\d:\d\d(?:\.\d+)?) +(\d\d(?::?\d\d)?)\s*$`)

// QueryTime reads a time from the query, such as ?at=2026-01-05T10:00:00Z, and says whether it was asked for.
// Without a zone it is UTC, a date alone is the start of that day, and 2h means two hours ago.
func QueryTime(c echo.Context, name string) (_ time.Time, asked bool, _ error) {
	if !c.QueryParams().Has(name) {
		return time.Time{}, false, nil
	}
	typed := lostPlus.ReplaceAllString(c.QueryParam(name), "$1+$2")
	at, err := operation.ParseTime(typed, clock.Now(c.Request().Context()))
	if err != nil {
		return time.Time{}, true, problem.Invalid(name + ": " + err.Error())
	}
	return at, true, nil
}
