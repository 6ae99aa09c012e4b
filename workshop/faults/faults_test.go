//go:build unix

// Package faults holds the tests that break real processes, connections and servers.
package faults

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

func TestMain(m *testing.M) {
	process.Main(nil)
	if node := os.Getenv(natsVariable); node != "" {
		runNATSNode(node)
	}
	Main(m)
}

const registration, bonus = stack.Registration, stack.Bonus

type world struct {
	*stack.Stack
	t *testing.T

	mu       sync.Mutex
	accepted []string
}

func prepare(t *testing.T, server *embeddedpg.Server, config stack.Config) *world {
	w := &world{Stack: Must(stack.Prepare(t.Context(), server, config))(t), t: t}
	t.Cleanup(func() { Check(t, w.Close()) })
	return w
}

func start(t *testing.T) *world {
	t.Parallel()
	w := prepare(t, Server(t), stack.Config{})
	w.start(registration, bonus)
	return w
}

func ownServer(t *testing.T) *embeddedpg.Server {
	server := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	t.Cleanup(func() { Check(t, server.Close()) })
	return server
}

func (w *world) start(names ...string) { Check(w.t, w.StartAll(w.t.Context(), names...)) }

func (w *world) exec(database, query string) {
	Exec(w.t, Must(w.DB(w.t.Context(), database))(w.t), query)
}

func (w *world) number(database, query string) int64 {
	return Number(w.t, Must(w.DB(w.t.Context(), database))(w.t), query)
}

// behindProxy restarts a process with the URL that pick chooses led through a proxy.
func (w *world) behindProxy(name string, pick func(*process.Spec) *string) *proxy.Proxy {
	p := Must(proxy.To(w.DatabaseURL(bonus)))(w.t)
	w.t.Cleanup(p.Close)
	Check(w.t, w.Start(w.t.Context(), name, func(s *process.Spec) { *pick(s) = p.Via(*pick(s)) }))
	return p
}

func database(s *process.Spec) *string { return &s.DatabaseURL }
func theBus(s *process.Spec) *string   { return &s.BusURL }

func (w *world) post(ctx context.Context, key string) error {
	client := w.Client(registration)
	client.Key = key
	user, err := web.Post[struct{ ID string }](ctx, client, "/users", map[string]string{"email": key + "@example.com"})
	if err != nil {
		return err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.accepted = append(w.accepted, user.ID)
	return nil
}

// register retries under one key, as a real client does.
func (w *world) register(count int) {
	for range count {
		key := events.NewID()
		accepted := func() (bool, error) { return true, w.post(w.t.Context(), key) }
		if err := stack.Until(w.t.Context(), "a registration was accepted", accepted); err != nil {
			w.t.Error(err)
			return
		}
	}
}

// underLoad keeps four clients registering while trouble runs.
func (w *world) underLoad(trouble func()) {
	ctx, stop := context.WithCancel(w.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 4 {
		clients.Go(func() {
			for ctx.Err() == nil {
				w.register(1)
			}
		})
	}
	trouble()
}

// awaitMore waits until some more registrations have been accepted.
func (w *world) awaitMore(more int) {
	count := func() int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.accepted)
	}
	want := count() + more
	Eventually(w.t, "more users have registered", func() bool { return count() >= want })
}

// settled: everyone who was accepted has one grant of 50, nobody else has one, and nothing is parked.
func (w *world) settled() {
	w.t.Helper()
	w.granted()
	Equal(w.t, "parked", Must(w.Status(w.t.Context()))(w.t).Parked, 0)
}

func (w *world) granted() {
	w.t.Helper()
	ctx := w.t.Context()
	Check(w.t, w.Settle(ctx))
	got := Must(postgres.One[struct{ Grants, Right int }](ctx, Must(w.DB(ctx, bonus))(w.t), `
		SELECT (SELECT count(*) FROM account_events),
		       (SELECT count(*) FROM balances WHERE balance = 50 AND user_id = ANY ($1::uuid[]))`,
		postgres.List(w.accepted)))(w.t)
	users := len(w.accepted)
	Equal(w.t, "grants, and accepted users with 50", []int{got.Grants, got.Right}, []int{users, users})
}

func (w *world) awaitReady(name string, want bool) {
	Eventually(w.t, fmt.Sprint(name, " is ready: ", want), func() bool {
		_, err := web.Get[struct{}](w.t.Context(), w.Client(name), "/readyz")
		return want && err == nil || !want && web.HasStatus(err, http.StatusServiceUnavailable)
	})
}

func (w *world) awaitLog(name, text string) {
	Eventually(w.t, name+" logs "+text, func() bool { return strings.Contains(w.LogOf(name), text) })
}

// publishUsers announces users on the bus, each so many times.
func (w *world) publishUsers(count, times int) {
	var payloads [][]byte
	for range count {
		user := events.NewID()
		w.accepted = append(w.accepted, user)
		data := events.UserRegistered{UserID: user}
		e := Must(events.New(events.RegistrationSource, events.UserRegisteredType, 2, data))(w.t)
		payloads = append(payloads, Must(e.Marshal())(w.t))
	}
	for range times {
		Check(w.t, w.Publish(events.UserRegisteredType, payloads...))
	}
}
