// Package problem holds the errors that are the caller's to fix. Each knows
// its HTTP status, and its text is safe to show.
package problem

import (
	"database/sql"
	"errors"
	"net/http"
)

// Problem is an error in the shape of RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// New returns a problem with the given HTTP status.
func New(status int, detail string) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

// Invalid says that the request is malformed.
func Invalid(detail string) error { return New(http.StatusBadRequest, detail) }

// NotFound says that the request names something that does not exist.
func NotFound(detail string) error { return New(http.StatusNotFound, detail) }

// IfNoRows turns sql.ErrNoRows into NotFound, and leaves any other error.
func IfNoRows(err error, detail string) error {
	if errors.Is(err, sql.ErrNoRows) {
		return NotFound(detail)
	}
	return err
}

// Conflict says that the present state forbids the request.
func Conflict(detail string) error { return New(http.StatusConflict, detail) }

// Statuses says with which HTTP status each of a service's named errors is answered.
type Statuses map[error]int

// Answer turns an error that is or wraps one of them into a problem with its text, and leaves any other.
func (s Statuses) Answer(err error) error {
	for refusal, status := range s {
		if errors.Is(err, refusal) {
			return New(status, err.Error())
		}
	}
	return err
}
