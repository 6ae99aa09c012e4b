package bonus_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

const (
	notice = "welcome-notice@1"
	stall  = 0 // an answer that never comes
)

// receiver gives its answers in turn, and then 200.
type receiver struct {
	*httptest.Server
	mu      sync.Mutex
	answers []int
	keys    []string
}

func newReceiver(t *testing.T, answers ...int) *receiver {
	r := &receiver{answers: answers}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	answer := r.record(request.Header.Get("Idempotency-Key"))
	if answer == stall {
		<-request.Context().Done()
		return
	}
	w.WriteHeader(answer)
}

// record notes a call, and returns the answer whose turn it is.
func (r *receiver) record(key string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	turn := len(r.keys)
	r.keys = append(r.keys, key)
	if turn < len(r.answers) {
		return r.answers[turn]
	}
	return http.StatusOK
}

func (r *receiver) calls() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.keys)
}

func awaitCalls(s *servicetest.Service) {
	s.Await("no call is owed", func(status ledger.Status) bool { return status.CallsOwed == 0 })
}

func TestAReceiversRetryAfterIsKeptWithinALimit(t *testing.T) {
	t.Parallel()
	inFiveMinutes := time.Now().Add(5 * time.Minute).UTC().Format(http.TimeFormat)
	for header, want := range map[string]int64{"600": 10, inFiveMinutes: 5, "99999999999999999999": 15} {
		var calls atomic.Int64
		r := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}))
		t.Cleanup(r.Close)
		s := servicetest.New(t).Start(with(bonus.Options{NoticeURL: r.URL, NoticeTimeout: 10 * time.Second}))
		s.Deliver(topic, event("1", 1, `{"user_id":"`+events.NewID()+`"}`))
		const minutes = `
			SELECT coalesce(max(round(extract(epoch FROM due_at - now()) / 60)), 0)
			FROM ledger_intents WHERE state = 'pending' AND attempts = 1`
		Eventually(t, "the call waits as "+header+" asks", func() bool { return Number(t, s.DB, minutes) == want })
		Eventually(t, "the status says so", func() bool {
			return strings.Contains(fmt.Sprint(servicetest.Get[ledger.Overview](s, "/admin/status")), "calls are paused")
		})

		retry := ledger.RetryNow{Request: servicetest.Why}
		Equal(t, "calls made due", servicetest.Job[ledger.Retried](s, "/admin/retry", retry).Calls, 1)
		awaitCalls(s)
		Equal(t, "calls", calls.Load(), 2)
	}
}

func TestAnIdempotentReceiverIsCalledUnderOneKeyUntilItAnswers(t *testing.T) {
	r := newReceiver(t, 500, stall)
	user := events.NewID()
	s := start(t, bonus.Options{NoticeURL: r.URL, NoticeIdempotent: true, NoticeTimeout: 2 * time.Second})
	s.Deliver(topic, registered("1", user))
	awaitCalls(s)

	s.Deliver(topic, registered("a new id", user))
	Equal(t, "a replay", s.Replay(ledger.Replay{Consumer: notice, All: true}), counts{ledger.Suppressed: 2})
	awaitCalls(s)
	Equal(t, "calls", r.calls(), slices.Repeat([]string{"welcome-notice-" + user}, 3))
	Equal(t, "parked", len(s.Parked()), 0)
}

func TestAnUnknownOutcomeWaitsForTheOwner(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		resolvedAs string
		answer     int
		callsInAll int
	}{
		{"sent", stall, 1},
		{"not-sent", 503, 2},
	} {
		t.Run(c.resolvedAs, func(t *testing.T) {
			r := newReceiver(t, c.answer)
			user := events.NewID()
			s := start(t, bonus.Options{NoticeURL: r.URL, NoticeTimeout: 2 * time.Second})
			s.Deliver(topic, registered("1", user))
			awaitCalls(s)

			s.Deliver(topic, registered("1", user), registered("a new id", user))
			Equal(t, "decisions", s.Decisions(notice, user),
				decisions{ledger.Recorded, ledger.ManualDecision, ledger.Suppressed, ledger.AlreadyPresent})
			_, err := tryReplay(t, s, ledger.Replay{Consumer: notice, Parked: true})
			Refused(t, err, "no idempotency contract")
			Equal(t, "calls", len(r.calls()), 1)

			resolve := ledger.Resolve{Number: s.Parked()[0].Number, As: c.resolvedAs, Request: servicetest.Why}
			Must(web.Post[struct{}](t.Context(), s.Client, "/admin/parked/resolve", resolve))(t)
			awaitCalls(s)
			Equal(t, "calls", len(r.calls()), c.callsInAll)
			Equal(t, "parked", len(s.Parked()), 0)
		})
	}
}

func TestARefusedConnectionIsRetried(t *testing.T) {
	r := newReceiver(t)
	user := events.NewID()
	r.Close()
	s := start(t, bonus.Options{NoticeURL: r.URL + "/?secret=hunter2"})
	s.Deliver(topic, registered("1", user))
	Eventually(t, "a call has failed", func() bool { return strings.Contains(s.Log(), "an external call failed") })

	sameAddress := Must(net.Listen("tcp", r.Listener.Addr().String()))(t)
	back := &httptest.Server{Listener: sameAddress, Config: &http.Server{Handler: r}}
	back.Start()
	defer back.Close()
	awaitCalls(s)

	Equal(t, "calls", len(r.calls()), 1)
	Equal(t, "parked", len(s.Parked()), 0)
	Equal(t, "the URL's secret is logged", strings.Contains(s.Log(), "hunter2"), false)
}

func TestASlowReceiverDelaysNoGrant(t *testing.T) {
	r := newReceiver(t, stall)
	a, b := events.NewID(), events.NewID()
	s := start(t, bonus.Options{NoticeURL: r.URL})
	s.Deliver(topic, registered("1", a))
	Eventually(t, "the receiver is called", func() bool { return len(r.calls()) == 1 })

	s.Deliver(topic, registered("2", b))
	Equal(t, "balances", balancesOf(s, a, b), []int64{50, 50})
	Equal(t, "the first call has no outcome yet", s.Decisions(notice, a), decisions{ledger.Recorded})
	r.CloseClientConnections()
}
