package servicetest

import (
	"net/http"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// Beside makes an empty database for another service on the same bus. It has yet to be started.
func (s *Service) Beside() *Service {
	s.t.Helper()
	return onBus(s.t, s.busURL, s.clock)
}

// Settle waits until running services of one bus have nothing left to send, to handle
// or to catch up with, however far a message's consequences go. It does not wait for external calls,
// or for a time that has yet to come.
func Settle(first *Service, others ...*Service) {
	t := first.t
	t.Helper()
	busDB := first.BusDB()
	defer busDB.Close()
	published := func() int64 { return pgtest.Number(t, busDB, `SELECT coalesce(sum(head), 0) FROM bus_topics`) }
	pgtest.Eventually(t, "the services have settled", func() bool {
		before := published()
		for _, s := range append([]*Service{first}, others...) {
			if s.isBusy() {
				return false
			}
		}
		return published() == before // or else one of them has work again
	})
}

func (s *Service) isBusy() bool {
	s.t.Helper()
	if report[ledger.Status](s, "/admin/outbox").CatchingUp {
		return true
	}
	status := report[ledger.Status](s, "/admin/status")
	return status.Backlog+status.RetriesDue > 0 || report[outbox.Status](s, "/admin/outbox").Unsent > 0
}

// report is empty for a service that has no ledger, or no outbox.
func report[Out any](s *Service, path string) Out {
	s.t.Helper()
	out, err := web.Get[Out](s.t.Context(), s.Client, path)
	if !web.HasStatus(err, http.StatusNotFound) {
		pgtest.Check(s.t, err)
	}
	return out
}
