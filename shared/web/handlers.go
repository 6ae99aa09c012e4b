package web

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// JSON answers with what the function returns, within limits.RequestTime.
func JSON[Out any](status int, answer func(context.Context, echo.Context) (Out, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), limits.RequestTime)
		defer cancel()
		out, err := answer(ctx, c)
		if err != nil {
			return err
		}
		return c.JSON(status, out)
	}
}

// Action serves a function of the request's body.
func Action[In, Out any](act func(context.Context, In) (Out, error)) echo.HandlerFunc {
	return JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (out Out, err error) {
		in, err := Body[In](c)
		if err != nil {
			return out, err
		}
		return act(ctx, in)
	})
}

// Report serves a function that needs no input.
func Report[Out any](read func(context.Context) (Out, error)) echo.HandlerFunc {
	return JSON(http.StatusOK, func(ctx context.Context, _ echo.Context) (Out, error) { return read(ctx) })
}

// ForUser serves a function of the route's user id, which is its first parameter.
func ForUser[Out any](read func(ctx context.Context, user string) (Out, error)) echo.HandlerFunc {
	return JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (out Out, err error) {
		user, err := UserID(c)
		if err != nil {
			return out, err
		}
		return read(ctx, user)
	})
}

// UserID reads the route's first parameter as a user id.
func UserID(c echo.Context) (string, error) {
	user, err := events.UserID("the user id", strings.TrimSpace(c.ParamValues()[0]))
	if err != nil {
		return "", problem.Invalid(err.Error())
	}
	return user, nil
}

// Param reads a parameter of the path as an id: unescaped, without outer spaces, and in lower case if it is a UUID.
func Param(c echo.Context, name string) string {
	value := c.Param(name)
	if c.Request().URL.RawPath != "" { // then echo has routed by the path as it was sent
		value, _ = url.PathUnescape(value) // net/http has refused a bad escape
	}
	return events.CanonicalSubject(strings.TrimSpace(value))
}

// Body reads a JSON object, whatever the Content-Type says, as curl sends it.
func Body[In any](c echo.Context) (In, error) {
	return httpapi.Body[In](c.Response().Writer, c.Request())
}

// UUID is for an id in a body. It takes nothing else, and is in lower case, as a uuid column gives it back.
type UUID string

// UnmarshalText takes either letter case, and outer spaces.
func (u *UUID) UnmarshalText(typed []byte) error {
	id, err := events.UserID("the id", strings.TrimSpace(string(typed)))
	*u = UUID(id)
	return err
}

// NoBody stands in for Body where a request needs none.
func NoBody(echo.Context) (struct{}, error) { return struct{}{}, nil }

// Page is part of a list: Items, and Next, which unless null is the value of "after" for the next part.
type Page[T any] = httpapi.Page[T]

// Window is the part of a list that a request asks for: at most Limit items, with numbers above After.
type Window = httpapi.Window

// Paged serves a list in the order of its items' numbers.
func Paged[T any](
	number func(T) int64, list func(context.Context, echo.Context, Window) ([]T, error),
) echo.HandlerFunc {
	return JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (Page[T], error) {
		return httpapi.ReadPage(c.QueryParams(), number, func(window Window) ([]T, error) { return list(ctx, c, window) })
	})
}

// Progress is a func(done, total int64) that is told how far a long job is. total is 0 when it is not known.
type Progress = httpapi.Progress

// Job serves long work as JSON Lines. The work lives only as long as its
// request, so a crash or a Ctrl-C leaves nothing "in progress".
func Job[In, Out any](log *slog.Logger, work func(context.Context, In, Progress) (Out, error)) echo.HandlerFunc {
	serve := httpapi.Job(log, work)
	return func(c echo.Context) error { return serve(c.Response(), c.Request()) }
}
