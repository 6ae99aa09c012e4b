package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Page is part of a list. Next, unless null, is the value of "after" for the next part.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  *int64 `json:"next"`
}

// Window is the part of a list that a request asks for.
type Window struct{ After, Limit int64 }

// Paged serves a list in the order of its items' numbers.
func Paged[T any](number func(T) int64, list func(context.Context, url.Values, Window) ([]T, error)) Handler {
	return JSON(func(ctx context.Context, r *http.Request) (Page[T], error) {
		query := r.URL.Query()
		return ReadPage(query, number, func(window Window) ([]T, error) { return list(ctx, query, window) })
	})
}

var errBadWindow = problem.Invalid(
	"after must be a whole number, and limit one from 1 to " + strconv.Itoa(limits.MaxPageSize))

// ReadPage lists the page that a query's "after" and "limit" ask for.
func ReadPage[T any](query url.Values, number func(T) int64, list func(Window) ([]T, error)) (Page[T], error) {
	after, err := strconv.ParseInt(cmp.Or(query.Get("after"), "0"), 10, 64)
	if err != nil || after < 0 {
		return Page[T]{}, errBadWindow
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(limits.PageSize)))
	if err != nil || limit < 1 || limit > limits.MaxPageSize {
		return Page[T]{}, errBadWindow
	}

	items, err := list(Window{After: after, Limit: int64(limit) + 1}) // one more shows whether a page follows
	if err != nil {
		return Page[T]{}, err
	}
	if len(items) <= limit {
		return Page[T]{Items: items}, nil
	}
	return Page[T]{Items: items[:limit], Next: new(number(items[limit-1]))}, nil
}
