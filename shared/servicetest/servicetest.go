// Package servicetest runs a whole service inside a test, on real databases.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
//	func TestARegistrationIsHandled(t *testing.T) {
//		s := servicetest.New(t).Start(Service)
//		ada := events.UserRegistered{UserID: events.NewID()}
//		s.Deliver(events.UserRegisteredType, servicetest.NewEvent("/registration", events.UserRegisteredType, 2, ada))
//		pgtest.Equal(t, "decisions", s.Decisions("users@1", ada.UserID), []ledger.Decision{ledger.Recorded})
//	}
//
// [Service.Deliver] returns once the message is handled, and [Service.Advance] moves the clock, so a test never sleeps.
// Each service that `make new-service` writes has tests to copy from.
package servicetest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

// Service is a service under test. Its client has the admin token, and every
// answer that it gets is held against the service's OpenAPI file. When it stops,
// what it has published is held against its definition's Publishes and the JSON Schemas.
type Service struct {
	web.Client
	DB  *sql.DB
	Bus bus.Bus

	// These are for the next Start.
	AckDeadline time.Duration
	KeepPauses  bool                  // or else a message that fails gets all of its attempts at once
	Adjust      func(*service.Config) // unless nil, it may change the surroundings, such as by wrapping the bus

	t                   testing.TB
	databaseURL, busURL string
	log                 *logBuffer
	clock               *clock.Clock
	declared            *declarations
	running             bool
	stop                func()
}

// Why is an operator's reason.
var Why = operation.Request{Reason: "a test", By: "tester"}

// New makes empty databases for a service.
func New(t testing.TB) *Service {
	t.Helper()
	return onBus(t, pgtest.URL(t), &clock.Clock{})
}

func onBus(t testing.TB, busURL string, shared *clock.Clock) *Service {
	t.Helper()
	s := &Service{t: t, databaseURL: pgtest.URL(t), busURL: busURL, clock: shared, log: &logBuffer{}, stop: func() {}}
	s.declared = &declarations{}
	s.DB = pgtest.Open(t, s.databaseURL)
	s.Bus = pgtest.Must(bus.Open(t.Context(), bus.Config{URL: s.busURL}))(t)
	t.Cleanup(func() {
		s.stop()
		s.explainFailure()
		pgtest.Check(t, s.Bus.Close())
	})
	return s
}

// Start runs a service on those databases, in place of the one before.
func (s *Service) Start(d service.Definition) *Service {
	s.t.Helper()
	pgtest.Check(s.t, s.TryStart(d))
	return s
}

// TryStart is Start for a service that may refuse to start. It returns the service's error.
func (s *Service) TryStart(d service.Definition) error {
	t := s.t
	t.Helper()
	s.stop()
	s.declared.add(d)
	listener := pgtest.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	config := service.Config{
		Connector:  pgtest.Must(postgres.Connector(s.databaseURL))(t),
		Bus:        pgtest.Must(bus.Open(t.Context(), bus.Config{URL: s.busURL, AckDeadline: s.AckDeadline}))(t),
		Listener:   listener,
		AdminToken: "secret-token",
		Log:        slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Clock:      s.clock,
		SkipPauses: !s.KeepPauses,
	}
	if s.Adjust != nil {
		s.Adjust(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- d.Serve(ctx, config)
		_ = listener.Close()
	}()
	front, err := validatingProxy(t, "http://"+listener.Addr().String())
	if err != nil {
		cancel()
		cause := cmp.Or(<-ended, err)
		pgtest.Check(t, config.Bus.Close())
		return fmt.Errorf("the service did not start: %w", cause)
	}
	s.Client = web.Client{URL: front.URL, Token: config.AdminToken}
	s.running = true
	s.stop = sync.OnceFunc(func() {
		s.running = false
		front.Close()
		cancel()
		pgtest.Check(t, <-ended)
		pgtest.Check(t, config.Bus.Close())
		if err := s.checkPublished(d); err != nil {
			t.Error(err)
		}
	})
	return nil
}

// Stop ends the service, until the next Start.
func (s *Service) Stop() { s.stop() }

// Replica is another copy of the service, on the same databases. It has yet to be started.
func (s *Service) Replica() *Service {
	replica := *s
	replica.log = &logBuffer{}
	replica.running = false
	replica.stop = func() {}
	s.t.Cleanup(replica.Stop)
	return &replica
}

// BusDB opens the bus's database.
func (s *Service) BusDB() *sql.DB { return pgtest.Open(s.t, s.busURL) }

// In is the same service, for use in a subtest.
func (s *Service) In(t testing.TB) *Service {
	inner := *s
	inner.t = t
	return &inner
}

// Event writes a message as another sender would. data is JSON.
func Event(source, id, eventType string, version int, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":%q,"type":%q,"schemaversion":%d,"data":%s}`,
		id, source, eventType, version, data)
}

// Publish puts messages on the bus as one batch.
func (s *Service) Publish(topic string, payloads ...string) {
	s.t.Helper()
	var msgs []*message.Message
	for _, payload := range payloads {
		msgs = append(msgs, message.NewMessage("", []byte(payload)))
	}
	pgtest.Check(s.t, s.Bus.Publish(topic, msgs...))
}

// Deliver publishes, and waits until each message is handled or parked, or waits for the clock.
func (s *Service) Deliver(topic string, payloads ...string) {
	s.t.Helper()
	s.Publish(topic, payloads...)
	s.Await("the backlog is empty", func(status ledger.Status) bool { return status.Backlog == 0 })
	pgtest.Eventually(s.t, "forgotten users' messages are off the bus", func() bool {
		return pgtest.Number(s.t, s.DB, `SELECT count(*) FROM outbox_sweeps`) == 0
	})
}

// Await waits until the ledger's status meets a condition. Here a retry that is due,
// and a catch-up after a restore, count as backlog.
func (s *Service) Await(what string, holds func(ledger.Status) bool) {
	s.t.Helper()
	pgtest.Eventually(s.t, what, func() bool {
		status := Get[ledger.Status](s, "/admin/status")
		status.Backlog += status.RetriesDue
		if status.CatchingUp {
			status.Backlog++
		}
		return holds(status)
	})
}

// Get reads a route that must answer.
func Get[Out any](s *Service, path string) Out {
	s.t.Helper()
	return pgtest.Must(web.Get[Out](s.t.Context(), s.Client, path))(s.t)
}

// Job runs a job that must succeed.
func Job[Out, In any](s *Service, path string, in In) Out {
	s.t.Helper()
	return pgtest.Must(web.RunJob[Out](s.t.Context(), s.Client, path, in, nil))(s.t)
}

// Replay runs a replay that must succeed.
func (s *Service) Replay(r ledger.Replay) map[ledger.Decision]int64 {
	s.t.Helper()
	r.Request = Why
	return Job[ledger.Replayed](s, "/admin/replay", r).Decisions
}

// Rewind has the service read the bus again from its start.
func (s *Service) Rewind() {
	s.t.Helper()
	pgtest.Must(web.Post[ledger.Rewound](s.t.Context(), s.Client, "/admin/rewind", Why))(s.t)
}

// Evidence is one consumer's evidence about a subject.
func (s *Service) Evidence(consumer, subject string) (rows []ledger.Evidence) {
	s.t.Helper()
	all, err := web.All[ledger.Evidence](s.t.Context(), s.Client, "/admin/evidence", url.Values{"user": {subject}})
	pgtest.Check(s.t, err)
	for _, e := range all {
		if e.Consumer == consumer {
			rows = append(rows, e)
		}
	}
	return rows
}

// Decisions are the decisions in that evidence.
func (s *Service) Decisions(consumer, subject string) (decisions []ledger.Decision) {
	s.t.Helper()
	for _, e := range s.Evidence(consumer, subject) {
		decisions = append(decisions, e.Decision)
	}
	return decisions
}

// Parked lists the open items.
func (s *Service) Parked() []ledger.Parked {
	s.t.Helper()
	return pgtest.Must(web.All[ledger.Parked](s.t.Context(), s.Client, "/admin/parked", nil))(s.t)
}

// Do sends a request as it is, with no token. Headers are written "Name: value".
func (s *Service) Do(method, path, body string, headers ...string) (status int, answer string) {
	s.t.Helper()
	request := pgtest.Must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body)))(s.t)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	pgtest.Check(s.t, err)
	defer response.Body.Close()
	return response.StatusCode, string(pgtest.Must(io.ReadAll(response.Body))(s.t))
}

// Post sends a body with the admin token and an Idempotency-Key.
func (s *Service) Post(path, key, body string) (status int, answer string) {
	s.t.Helper()
	return s.Do(http.MethodPost, path, body, "Authorization: Bearer "+s.Token, "Idempotency-Key: "+key)
}
