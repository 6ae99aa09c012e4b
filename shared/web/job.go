package web

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Progress is told how far a long job is. total is 0 when it is not known.
type Progress func(done, total int64)

// jobLine is one line of a job's answer. The last has a result or an error.
type jobLine[Out any] struct {
	Done   int64            `json:"done,omitzero"`
	Total  int64            `json:"total,omitzero"`
	Result *Out             `json:"result,omitzero"`
	Error  *problem.Problem `json:"error,omitzero"`
}

// Job serves long work as JSON Lines. The work lives only as long as its
// request, so a crash or a Ctrl-C leaves nothing "in progress".
func Job[In, Out any](log *slog.Logger, work func(context.Context, In, Progress) (Out, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		in, err := Body[In](c)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(c.Request().Context())
		defer cancel()
		if service, ok := ctx.Value(stoppingKey{}).(context.Context); ok {
			defer context.AfterFunc(service, cancel)()
		}
		response := c.Response()
		extend := func() error {
			return http.NewResponseController(response).SetWriteDeadline(time.Now().Add(limits.RequestTime))
		}
		write := func(line jobLine[Out]) {
			response.Header().Set(echo.HeaderContentType, "application/x-ndjson")
			if extend() != nil || json.NewEncoder(response).Encode(line) != nil {
				cancel()
			}
			response.Flush()
		}
		out, err := work(ctx, in, func(done, total int64) { write(jobLine[Out]{Done: done, Total: total}) })
		switch {
		case err == nil:
			write(jobLine[Out]{Result: &out})
		case ctx.Err() != nil:
			write(jobLine[Out]{Error: problem.New(http.StatusServiceUnavailable, "the service is stopping; "+runAgain)})
		case response.Committed:
			write(jobLine[Out]{Error: explain(c, log, err)})
		default:
			_ = extend() // the error handler writes the answer
			return err
		}
		return nil
	}
}

const runAgain = "what was done stays done, and it is safe to run this again"
