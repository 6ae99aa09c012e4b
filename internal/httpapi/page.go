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

// ReadPage lists the page that a query's "after" and "limit" ask for.
func ReadPage[T any](query url.Values, number func(T) int64, list func(Window) ([]T, error)) (page Page[T], err error) {
	after, afterErr := strconv.ParseInt(cmp.Or(query.Get("after"), "0"), 10, 64)
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(limits.PageSize)))
	if afterErr != nil || limitErr != nil || after < 0 || limit < 1 || limit > limits.MaxPageSize {
		return page, problem.Invalid("after must be a whole number, and limit one from 1 to " + strconv.Itoa(limits.MaxPageSize))
	}
	page.Items, err = list(Window{after, int64(limit) + 1})
	if len(page.Items) > limit {
		page.Items = page.Items[:limit]
		page.Next = new(number(page.Items[limit-1]))
	}
	return page, err
}
