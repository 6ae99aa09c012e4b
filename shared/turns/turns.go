// Package turns keeps requests that wait for one locked row from using up the
// connections and the request slots that everyone else needs.
package turns

import (
	"context"
	"net/http"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Turns lets one request for each key into the database at a time. The zero value is ready.
type Turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	requests int
	turn     chan struct{}
	stuck    chan struct{} // closed while the request at the head has long waited for a lock
}

var errLocked = problem.New(http.StatusServiceUnavailable,
	"another transaction holds a lock that this request needs; try again")

// Take runs work in its turn. If its transaction meets a lock, work gives its
// connection back and runs again. After limits.LockWait of that, the requests behind it get 503.
func Take[Out any](
	ctx context.Context, t *Turns, key string, work func(context.Context) (Out, error),
) (out Out, err error) {
	l, stuck := t.join(key)
	defer func() {
		if postgres.LockTimedOut(err) { // the line stays stuck for those who come next
			time.AfterFunc(limits.LockWait, func() { t.leave(key, l) })
			err = errLocked
			return
		}
		t.leave(key, l)
	}()
	if err := l.await(ctx, stuck); err != nil {
		return out, err
	}
	defer func() { <-l.turn }()
	brief := pgtx.With(ctx, `SET LOCAL lock_timeout = '50ms';`)
	began := time.Now()
	for {
		out, err = work(brief)
		if !postgres.LockTimedOut(err) {
			t.mark(l, false)
			return out, err
		}
		if time.Since(began) > limits.LockWait {
			t.mark(l, true)
		}
		if deadline, set := ctx.Deadline(); set && time.Until(deadline) < limits.Poll {
			return out, err
		}
		wait.Pause(ctx, min(time.Since(began)/4, limits.Poll/2), nil)
	}
}

// await lets a request through a line that is stuck only if nobody is at its head.
func (l *line) await(ctx context.Context, stuck <-chan struct{}) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	default:
	}
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-stuck:
		return errLocked
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Turns) join(key string) (_ *line, stuck <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	if t.lines[key] == nil {
		t.lines[key] = &line{turn: make(chan struct{}, 1), stuck: make(chan struct{})}
	}
	l := t.lines[key]
	l.requests++
	return l, l.stuck
}

func (t *Turns) leave(key string, l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.requests--; l.requests == 0 {
		delete(t.lines, key)
	}
}

func (t *Turns) mark(l *line, stuck bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-l.stuck:
		if !stuck {
			l.stuck = make(chan struct{})
		}
	default:
		if stuck {
			close(l.stuck)
		}
	}
}
