// Package web is the HTTP plumbing of a service, and the client that speaks to it.
//
// A route is a function that returns its answer or an error. [JSON] makes a handler of it:
//
//	s.Routes.GET("/cards/:id", web.JSON(http.StatusOK, getCard), s.Token)
//
// [Param] and [Body] read the request, and [Paged] serves a long list. An error from the package problem
// reaches the caller with its status and text. Any other is logged, and the caller gets 500, or 503 in an outage.
// For a route that writes, see the package idempotency. To call a route, pass a [Client] to [Get] or [Post].
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// New returns a router whose errors are all application/problem+json.
func New(log *slog.Logger) *echo.Echo {
	router := echo.New()
	router.HTTPErrorHandler = func(err error, c echo.Context) {
		if errors.Is(err, echo.ErrNotFound) {
			err = httpapi.ErrNoRoute
		} else if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
			err = problem.New(routing.Code, fmt.Sprint(routing.Message))
		}
		if !c.Response().Committed {
			httpapi.Fail(c.Response(), log, c.Path(), err)
		}
	}
	return router
}

// RequireToken admits only the bearer of the token, and nobody if it is empty.
func RequireToken(token string) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if err := httpapi.CheckToken(c.Response(), c.Request(), token); err != nil {
				return err
			}
			return next(c)
		}
	}
}

// RequireEither admits the bearer of a route's own token or of the admin token. An empty token admits nobody.
func RequireEither(own, admin string) echo.MiddlewareFunc {
	if httpapi.TrimToken(own) == "" {
		return RequireToken(admin)
	}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if httpapi.Bears(c.Request(), own) || httpapi.Bears(c.Request(), admin) {
				return next(c)
			}
			c.Response().Header().Set("WWW-Authenticate", "Bearer")
			return problem.New(http.StatusUnauthorized,
				"the token is missing or wrong; pass the header Authorization: Bearer TOKEN")
		}
	}
}

// Serve serves until ctx ends, and then lets requests finish. Jobs stop between their batches.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    limits.HeaderBytes,
		ReadHeaderTimeout: limits.HeaderTime,
		ReadTimeout:       limits.RequestTime,
		WriteTimeout:      3 * limits.RequestTime,
		IdleTimeout:       time.Minute,
		BaseContext:       func(net.Listener) context.Context { return httpapi.BaseContext(ctx) },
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
