package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Client calls a running service. A refusal comes back as a *problem.Problem.
type Client struct {
	URL   string
	Token string
	Key   string // the Idempotency-Key, if any
}

var transport = &http.Transport{
	Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: limits.Requests, IdleConnTimeout: limits.RequestTime,
	ResponseHeaderTimeout: 2 * limits.TransactionTime,
}

// Get reads a route.
func Get[Out any](ctx context.Context, c Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, (*struct{})(nil))
}

// Post sends a body to a route.
func Post[Out, In any](ctx context.Context, c Client, path string, in In) (Out, error) {
	return call[Out](ctx, c, http.MethodPost, path, &in)
}

func call[Out, In any](ctx context.Context, c Client, method, path string, in *In) (out Out, err error) {
	response, err := send(ctx, c, method, path, in)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("read the service's answer: %w", err)
	}
	return out, nil
}

// All reads every page of a list.
func All[T any](ctx context.Context, c Client, path string, query url.Values) ([]T, error) {
	all := []T{}
	err := EachPage(ctx, c, path, query, func(page []T) error {
		all = append(all, page...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// EachPage visits the pages of a list, from the query's "after" on. An empty list has one page.
func EachPage[T any](ctx context.Context, c Client, path string, query url.Values, visit func([]T) error) error {
	window := url.Values{}
	maps.Copy(window, query)
	window.Set("limit", strconv.Itoa(limits.MaxPageSize))
	for {
		page, err := Get[Page[T]](ctx, c, path+"?"+window.Encode())
		if err != nil {
			return err
		}
		if err := visit(page.Items); err != nil {
			return err
		}
		if page.Next == nil {
			return nil
		}
		window.Set("after", strconv.FormatInt(*page.Next, 10))
	}
}

// RunJob starts a Job and waits for its result. progress may be nil.
func RunJob[Out, In any](ctx context.Context, c Client, path string, in In, progress Progress) (out Out, err error) {
	response, err := send(ctx, c, http.MethodPost, path, &in)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var line httpapi.JobLine[Out]
		switch err := lines.Decode(&line); {
		case err != nil:
			return out, fmt.Errorf("stopped before the end; %s: %w", httpapi.RunAgain, err)
		case line.Error != nil:
			return out, line.Error
		case line.Result != nil:
			return *line.Result, nil
		case progress != nil:
			progress(line.Done, line.Total)
		}
	}
}

// HasStatus reports whether err is a refusal with that HTTP status.
func HasStatus(err error, status int) bool {
	p, ok := errors.AsType[*problem.Problem](err)
	return ok && p.Status == status
}

func send[In any](ctx context.Context, c Client, method, path string, in *In) (_ *http.Response, err error) {
	var body []byte
	if in != nil {
		body, err = json.Marshal(in)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return nil, problem.Invalid("the service's URL must have the form http://host:port")
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+httpapi.TrimToken(c.Token))
	}
	if c.Key != "" {
		request.Header.Set("Idempotency-Key", c.Key)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s; is the service running there? %w", request.URL.Host, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	refusal := problem.New(response.StatusCode, "the service answered "+response.Status)
	_ = json.NewDecoder(response.Body).Decode(refusal) // a proxy's error page has no detail
	return nil, refusal
}
