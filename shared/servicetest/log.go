package servicetest

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// Log is all that the service has logged.
func (s *Service) Log() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.buffer.String()
}

var complaint = regexp.MustCompile(`(?m)^time=\S+ level=(WARN|ERROR) .*`)

// explainFailure shows what the service has complained of, since a 500 or a parked message does not say.
func (s *Service) explainFailure() {
	complaints := complaint.FindAllString(s.Log(), 10)
	if s.t.Failed() && len(complaints) > 0 {
		s.t.Log("the service's first warnings and errors:\n" + strings.Join(complaints, "\n"))
	}
}

type logBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Write(p)
}
