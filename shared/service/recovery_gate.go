package service

import (
	"context"
	"database/sql"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Why a transaction is refused.
var (
	errOtherServer = problem.New(http.StatusServiceUnavailable,
		"the database has been restarted or replaced, and is being compared with the bus; try again")
	errBehind = problem.New(http.StatusServiceUnavailable,
		"the database may be behind the bus, as after a restore; try again once the service has asked it and caught up")
	errStuck = problem.New(http.StatusServiceUnavailable,
		"the database is behind the bus, and cannot catch up; the status command says what to do")
)

// refuseHandlers is nil if messages may be handled.
func (st standing) refuseHandlers() error {
	switch {
	case !st.IsMet:
		return errOtherServer
	case st.isBehind():
		return errBehind
	}
	return nil
}

// refuseRequests is nil if the service is open.
func (st standing) refuseRequests() error {
	if err := st.refuseHandlers(); err != nil || !st.Stuck {
		return err
	}
	return errStuck
}

type guardedKey struct{}

// guard has each transaction under the context begin with a look at the database's standing.
// On a server that has not been met, it waits for the comparison, so a plain restart refuses nothing.
func (s *Service) guard(ctx context.Context, refuse func(standing) error) context.Context {
	return pgtx.WithGuard(context.WithValue(ctx, guardedKey{}, true), pgtx.Guard{
		DB:    s.DB,
		Check: checkWith(refuse),
		Mend: func(ctx context.Context) error {
			_, err := s.meetServer(ctx)
			return err
		},
	})
}

// onlyOn keeps what was learnt on one server from being written on another.
func (s *Service) onlyOn(ctx context.Context, server string) context.Context {
	refuseOthers := func(st standing) error {
		if st.Server != server {
			return errOtherServer
		}
		return nil
	}
	return pgtx.WithGuard(context.WithValue(ctx, guardedKey{}, true), pgtx.Guard{DB: s.DB, Check: checkWith(refuseOthers)})
}

func checkWith(refuse func(standing) error) func(context.Context, *sql.Tx) error {
	return func(ctx context.Context, tx *sql.Tx) error {
		st, err := readStanding(ctx, tx)
		if err != nil {
			return err
		}
		return refuse(st)
	}
}

// guardBatch also keeps the transactions of a batch that is split on one server: the last speaks for all.
func (s *Service) guardBatch(ctx context.Context) context.Context {
	var first sync.Once
	var server string
	return s.guard(ctx, func(st standing) error {
		if err := st.refuseHandlers(); err != nil {
			return err
		}
		first.Do(func() { server = st.Server })
		if st.Server != server {
			return errOtherServer
		}
		return nil
	})
}

// guardHandlers is for the ledger's own transactions: retries, queues and replays.
func guardHandlers(ctx context.Context, tx *sql.Tx) error {
	if ctx.Value(guardedKey{}) != nil {
		return nil
	}
	return checkWith(standing.refuseHandlers)(ctx, tx)
}

// guardCalls comes before external calls that are unsafe to repeat. A loss puts those in doubt.
func (s *Service) guardCalls(ctx context.Context, topic string) error {
	st, err := s.meetServer(ctx)
	if err != nil {
		return err
	}
	if err := st.refuseHandlers(); err != nil {
		return err
	}
	if err := s.compareTopic(s.onlyOn(ctx, st.Server), topic, st.Doubt); err != nil {
		return err
	}
	ours, err := readPosition(ctx, s.DB, topic)
	if err == nil && ours.SuspectUntil > 0 { // on JetStream, one batch without an ack hides the acks of all later ones
		return errOtherServer
	}
	return err
}

// awaitCaughtUp returns once handlers may run, or ctx has ended.
func (s *Service) awaitCaughtUp(ctx context.Context) {
	for ctx.Err() == nil {
		st, err := readStanding(ctx, s.DB)
		if err != nil || !st.isBehind() {
			return
		}
		wait.Pause(ctx, limits.Poll/10, nil)
	}
}

// guardRequests refuses every request that may write while the service is closed. An operator's pass,
// but for those that would change streams which are not whole yet.
func (s *Service) guardRequests(next echo.HandlerFunc) echo.HandlerFunc {
	reading := []string{http.MethodGet, http.MethodHead, http.MethodOptions}
	return func(c echo.Context) error {
		refuse := standing.refuseRequests
		switch {
		case s.definition.StaysOpen, slices.Contains(reading, c.Request().Method):
			return next(c)
		case c.Path() == "/admin/audit", c.Path() == "/admin/forget":
			refuse = standing.refuseHandlers
		case strings.HasPrefix(c.Path(), "/admin/"):
			return next(c)
		}

		ctx := s.guard(c.Request().Context(), refuse)
		if s.recovery.wasClosed.Load() { // for a route that begins no transaction
			if err := pgtx.Writable(ctx, s.DB); err != nil {
				return err
			}
		}
		c.SetRequest(c.Request().WithContext(ctx))
		return next(c)
	}
}

// checkOpen is for /readyz.
func (s *Service) checkOpen(ctx context.Context, q postgres.Querier) error {
	if s.definition.StaysOpen {
		return nil
	}
	st, err := readStanding(ctx, q)
	if err == nil && !st.IsMet {
		st, err = s.meetServer(context.WithoutCancel(ctx))
	}
	if err != nil {
		return problem.New(http.StatusServiceUnavailable, "the database does not answer")
	}
	return st.refuseRequests()
}
