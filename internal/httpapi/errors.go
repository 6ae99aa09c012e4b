package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// ErrNoRoute is the answer for a path that is not served.
var ErrNoRoute = problem.NotFound("this service has no such route; is the URL that of another service?")

// ErrSlowBody is the answer for a body that was cut off.
var ErrSlowBody = problem.New(http.StatusRequestTimeout,
	"the body did not arrive whole within "+limits.RequestTime.String())

// Fail answers with an error, as application/problem+json.
func Fail(w http.ResponseWriter, log *slog.Logger, route string, err error) {
	p := explain(log, route, err)
	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client has gone
}

// explain is the one table from errors to statuses.
func explain(log *slog.Logger, route string, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		if p.Status == http.StatusInternalServerError {
			log.Error("request failed", "route", route, "error", err)
		}
		return p
	}
	if postgres.Transient(err) {
		log.Warn("request failed", "route", route, "error", err)
		return problem.New(http.StatusServiceUnavailable, "the database or the bus did not answer in time; try again")
	}
	log.Error("request failed", "route", route, "error", err)
	return problem.New(http.StatusInternalServerError, "the request failed; the service's log has the cause")
}

// TrimToken takes off what a file adds to a token: a byte order mark, spaces and a line's end.
func TrimToken(token string) string { return strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")) }

// Bears says whether a request has the token. None has an empty one.
func Bears(r *http.Request, token string) bool {
	token = TrimToken(token)
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(given)))
	want := sha256.Sum256([]byte(token))
	return token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// CheckToken admits only the bearer of the admin token, and nobody if it is empty.
func CheckToken(w http.ResponseWriter, r *http.Request, token string) error {
	if Bears(r, token) {
		return nil
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	if TrimToken(token) == "" {
		return problem.New(http.StatusUnauthorized,
			"this route is closed, because the service was started without --admin-token")
	}
	return problem.New(http.StatusUnauthorized,
		"the admin token is missing or wrong; pass --admin-token, or the header Authorization: Bearer TOKEN")
}
