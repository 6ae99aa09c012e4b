package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/strictjson"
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

// Body reads a JSON object, whatever the Content-Type says, as curl sends it.
func Body[In any](c echo.Context) (in In, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, c.Request().Body, limits.BodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return in, problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", limits.BodyBytes))
	}
	if err != nil {
		return in, problem.New(http.StatusRequestTimeout, "the body did not arrive whole within "+limits.RequestTime.String())
	}
	in, err = strictjson.Object[In](bytes.TrimPrefix(data, []byte("\ufeff")), json.MatchCaseInsensitiveNames(true))
	if err != nil {
		return in, problem.Invalid("the body: " + err.Error())
	}
	return in, nil
}

// Page is part of a list. Next, unless null, is the value of "after" for the next part.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  *int64 `json:"next"`
}

// Window is the part of a list that a request asks for.
type Window struct{ After, Limit int64 }

// Paged serves a list in the order of its items' numbers.
func Paged[T any](number func(T) int64, list func(context.Context, echo.Context, Window) ([]T, error)) echo.HandlerFunc {
	return JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (page Page[T], err error) {
		window := Window{Limit: limits.PageSize}
		if err := echo.QueryParamsBinder(c).Int64("after", &window.After).Int64("limit", &window.Limit).BindError(); err != nil ||
			window.After < 0 || window.Limit < 1 || window.Limit > limits.MaxPageSize {
			return page, problem.Invalid("after must be a whole number, and limit one from 1 to " + strconv.Itoa(limits.MaxPageSize))
		}
		page.Items, err = list(ctx, c, Window{window.After, window.Limit + 1})
		if int64(len(page.Items)) > window.Limit {
			page.Items = page.Items[:window.Limit]
			page.Next = new(number(page.Items[window.Limit-1]))
		}
		return page, err
	})
}
