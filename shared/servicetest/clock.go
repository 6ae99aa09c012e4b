package servicetest

import "time"

// Now is the time by the service's clock, which its replicas and the services beside it share.
func (s *Service) Now() time.Time { return s.clock.Now() }

// Advance moves that clock on. If the service is running, it then waits until the
// timers and retries that have come due are handled. For other services, call Settle.
func (s *Service) Advance(d time.Duration) {
	s.t.Helper()
	s.clock.Advance(d)
	if s.running {
		Settle(s)
	}
}
