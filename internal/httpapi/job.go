package httpapi

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Progress is told how far a long job is. total is 0 when it is not known.
type Progress func(done, total int64)

// JobLine is one line of a job's answer. The last has a result or an error.
type JobLine[Out any] struct {
	Done   int64            `json:"done,omitzero"`
	Total  int64            `json:"total,omitzero"`
	Result *Out             `json:"result,omitzero"`
	Error  *problem.Problem `json:"error,omitzero"`
}

// RunAgain is the advice for a job that was cut short.
const RunAgain = "what was done stays done, and it is safe to run this again"

type stoppingKey struct{}

// BaseContext is for a server whose jobs stop when service ends, while its other requests finish.
// Requests get the values of service, such as its clock.
func BaseContext(service context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(service), stoppingKey{}, service)
}

// Job serves long work as JSON Lines. The work lives only as long as its
// request, so a crash or a Ctrl-C leaves nothing "in progress".
func Job[In, Out any](log *slog.Logger, work func(context.Context, In, Progress) (Out, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		in, err := Body[In](w, r)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if service, ok := ctx.Value(stoppingKey{}).(context.Context); ok {
			defer context.AfterFunc(service, cancel)()
		}

		lines := &lineWriter[Out]{w: w, cancel: cancel}
		out, err := work(ctx, in, func(done, total int64) { lines.write(JobLine[Out]{Done: done, Total: total}) })
		switch {
		case err == nil:
			lines.write(JobLine[Out]{Result: &out})
		case ctx.Err() != nil:
			stopping := problem.New(http.StatusServiceUnavailable, "the service is stopping; "+RunAgain)
			lines.write(JobLine[Out]{Error: stopping})
		case lines.started:
			lines.write(JobLine[Out]{Error: explain(log, r.URL.Path, err)})
		default:
			lines.extendDeadline() // the caller writes the answer
			return err
		}
		return nil
	}
}

// lineWriter sends a job's answer. A writer that can neither flush nor set deadlines still gets every line.
type lineWriter[Out any] struct {
	w       http.ResponseWriter
	cancel  context.CancelFunc // ends the job once a line cannot be written
	started bool
}

func (l *lineWriter[Out]) write(line JobLine[Out]) {
	l.w.Header().Set("Content-Type", "application/x-ndjson")
	l.extendDeadline()
	l.started = true
	if err := json.NewEncoder(l.w).Encode(line); err != nil {
		l.cancel()
	}
	_ = http.NewResponseController(l.w).Flush()
}

func (l *lineWriter[Out]) extendDeadline() {
	_ = http.NewResponseController(l.w).SetWriteDeadline(time.Now().Add(limits.RequestTime))
}
