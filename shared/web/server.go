// Package web is the HTTP plumbing of a service, and the client that speaks to it.
package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// New returns a router whose errors are all application/problem+json.
func New(log *slog.Logger) *echo.Echo {
	router := echo.New()
	router.HTTPErrorHandler = func(err error, c echo.Context) {
		if c.Response().Committed {
			return
		}
		p := explain(c, log, err)
		if p.Status == http.StatusServiceUnavailable {
			c.Response().Header().Set(echo.HeaderRetryAfter, "1")
		}
		c.Response().Header().Set(echo.HeaderContentType, problemType)
		_ = c.JSON(p.Status, p) // the client has gone
	}
	return router
}

const problemType = "application/problem+json"

// explain is the one table from errors to statuses.
func explain(c echo.Context, log *slog.Logger, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if errors.Is(err, echo.ErrNotFound) {
		return problem.New(http.StatusNotFound, "this service has no such route; is the URL that of another service?")
	}
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		return problem.New(routing.Code, fmt.Sprint(routing.Message))
	}
	if postgres.Transient(err) {
		log.Warn("request failed", "route", c.Path(), "error", err)
		return problem.New(http.StatusServiceUnavailable, "the database or the bus did not answer in time; try again")
	}
	log.Error("request failed", "route", c.Path(), "error", err)
	return problem.New(http.StatusInternalServerError, "the request failed; the service's log has the cause")
}

// RequireToken admits only the bearer of the token, and nobody if it is empty.
func RequireToken(token string) echo.MiddlewareFunc {
	want := sha256.Sum256([]byte(token))
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			scheme, given, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
			got := sha256.Sum256([]byte(strings.TrimSpace(given)))
			if token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
				return next(c)
			}
			c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
			if token == "" {
				return problem.New(http.StatusUnauthorized, "this route is closed, because the service was started without --admin-token")
			}
			return problem.New(http.StatusUnauthorized, "the admin token is missing or wrong; pass --admin-token, or the header Authorization: Bearer TOKEN")
		}
	}
}

// Shed answers 503 at once while limits.Requests are being served.
func Shed() echo.MiddlewareFunc {
	slots := make(chan struct{}, limits.Requests)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				return next(c)
			default:
				return problem.New(http.StatusServiceUnavailable, fmt.Sprintf("more than %d requests at once; try again", limits.Requests))
			}
		}
	}
}

type stoppingKey struct{}

// Serve serves until ctx ends, and then lets requests finish. Jobs stop between their batches.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    limits.HeaderBytes,
		ReadHeaderTimeout: limits.HeaderTime,
		ReadTimeout:       limits.RequestTime,
		WriteTimeout:      3 * limits.RequestTime,
		IdleTimeout:       time.Minute,
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), stoppingKey{}, ctx)
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.RequestTime+2*time.Second)
		defer cancel()
		_ = server.Shutdown(grace) // Close ends what is left
		return server.Close()
	}
}
