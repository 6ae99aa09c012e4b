// Package httpapi is how every JSON route reads, pages, streams and fails, on
// net/http alone. shared/web offers the same to the services, on echo.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/strictjson"
)

// Handler answers a request, or writes nothing and returns the error to answer with.
type Handler func(http.ResponseWriter, *http.Request) error

// JSON answers with what the function returns, within limits.RequestTime.
func JSON[Out any](answer func(context.Context, *http.Request) (Out, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), limits.RequestTime)
		defer cancel()
		out, err := answer(ctx, r)
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(out)
		if err != nil {
			return err
		}

		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(encoded, '\n')) // the client has gone
		return nil
	}
}

// Report serves a function that needs no input.
func Report[Out any](read func(context.Context) (Out, error)) Handler {
	return JSON(func(ctx context.Context, _ *http.Request) (Out, error) { return read(ctx) })
}

// Action serves a function of the request's body.
func Action[In, Out any](act func(context.Context, In) (Out, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		in, err := Body[In](w, r)
		if err != nil {
			return err
		}
		return Report(func(ctx context.Context) (Out, error) { return act(ctx, in) })(w, r)
	}
}

// Body reads a JSON object, whatever the Content-Type says, as curl sends it.
func Body[In any](w http.ResponseWriter, r *http.Request) (in In, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limits.BodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		detail := fmt.Sprintf("the body is over the limit of %d bytes", limits.BodyBytes)
		return in, problem.New(http.StatusRequestEntityTooLarge, detail)
	}
	if err != nil {
		return in, ErrSlowBody
	}

	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	in, err = strictjson.Object[In](data, jsonv2.MatchCaseInsensitiveNames(true))
	if err != nil {
		return in, problem.Invalid("the body: " + err.Error())
	}
	return in, nil
}
