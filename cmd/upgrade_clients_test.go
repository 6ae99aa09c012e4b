package cmd_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/lib/pq"

	. "example.com/bonuslab/shared/pgtest"
)

// The tests of an upgrade reach the services only through HTTP and SQL, which are the same for every release.

// request is a POST, or a GET if it has no body.
type request struct {
	Path string
	Key  string // the Idempotency-Key, if any
	Body json.RawMessage
}

type response struct {
	Status int
	Answer json.RawMessage
}

func (r request) sendTo(ctx context.Context, replica running) (response, error) {
	method := http.MethodPost
	if r.Body == nil {
		method = http.MethodGet
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, replica.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return response{}, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("Authorization", "Bearer "+token)
	if r.Key != "" {
		outgoing.Header.Set("Idempotency-Key", r.Key)
	}
	incoming, err := http.DefaultClient.Do(outgoing)
	if err != nil {
		return response{}, err
	}
	defer incoming.Body.Close()
	answer, err := io.ReadAll(incoming.Body)
	return response{Status: incoming.StatusCode, Answer: answer}, err
}

func (s *shell) ask(replica running, r request) response {
	s.Helper()
	return Must(r.sendTo(s.Context(), replica))(s)
}

// getJSON reads a route that must answer 200.
func getJSON[T comparable](s *shell, replica running, path string) (answer T) {
	s.Helper()
	got := s.ask(replica, request{Path: path})
	Equal(s, path+": "+string(got.Answer), got.Status, http.StatusOK)
	Check(s, json.Unmarshal(got.Answer, &answer))
	return answer
}

// jsonFields makes an object comparable, whatever the order of its fields.
func (s *shell) jsonFields(object json.RawMessage) map[string]string {
	var fields map[string]json.RawMessage
	Check(s, json.Unmarshal(object, &fields))
	texts := map[string]string{}
	for name, value := range fields {
		texts[name] = string(Must(json.Marshal(value))(s))
	}
	return texts
}

func (s *shell) balance(bonus running, user string) int64 {
	s.Helper()
	return getJSON[struct{ Balance int64 }](s, bonus, "/accounts/"+user).Balance
}

// waitForAllWork waits until nothing is unsent, unread or queued, and no external call is owed.
func (s *shell) waitForAllWork(registration, bonus running) {
	s.Helper()
	type work struct {
		Unsent    int64 `json:"unsent"`
		Backlog   int64 `json:"backlog"`
		CallsOwed int64 `json:"calls_owed"`
		Unknown   bool  `json:"backlog_unknown"`
	}
	Eventually(s, "all work is done", func() bool {
		return getJSON[work](s, registration, "/admin/outbox") == work{} &&
			getJSON[work](s, bonus, "/admin/outbox") == work{} &&
			getJSON[work](s, bonus, "/admin/status") == work{}
	})
}

// putOnBus publishes a CloudEvent on a PostgreSQL bus as the releases do, and returns its id.
func (s *shell) putOnBus(bus *sql.DB, message string) (id string) {
	s.Helper()
	var envelope struct{ ID, Type string }
	Check(s, json.Unmarshal([]byte(message), &envelope))
	Must(bus.ExecContext(s.Context(), `
		WITH raised AS (
			INSERT INTO bus_topics AS t (topic, head) VALUES ($1, 1) ON CONFLICT (topic) DO UPDATE SET head = t.head + 1
			RETURNING head, pg_notify('bus', topic)
		)
		INSERT INTO bus_messages (topic, position, metadata, payload) SELECT $1, head, '', $2 FROM raised`,
		envelope.Type, []byte(message)))(s)
	return envelope.ID
}

// selectColumn runs a query that gives one column, and returns that as text. The args stand for $1, $2 and so on.
func (s *shell) selectColumn(db *sql.DB, query string, args ...string) (column []string) {
	s.Helper()
	var literals []string
	for i, arg := range args {
		literals = append(literals, fmt.Sprint("$", i+1), pq.QuoteLiteral(arg))
	}
	query = strings.NewReplacer(literals...).Replace(query)
	row := db.QueryRowContext(s.Context(), `SELECT array_agg(value::text) FROM (`+query+`) AS q (value)`)
	Check(s, row.Scan(pq.Array(&column)))
	return column
}

// noticeReceiver takes every welcome notice.
type noticeReceiver struct {
	url string

	mu       sync.Mutex
	notified []string
}

func receiveNotices(s *shell) *noticeReceiver {
	receiver := &noticeReceiver{}
	server := httptest.NewServer(receiver)
	s.Cleanup(server.Close)
	receiver.url = server.URL
	return receiver
}

func (n *noticeReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notice struct {
		UserID string `json:"user_id"`
	}
	if err := json.NewDecoder(r.Body).Decode(&notice); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notified = append(n.notified, notice.UserID)
}

// users has a user's id for each notice, sorted.
func (n *noticeReceiver) users() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(slices.Values(n.notified))
}

func registrationOf(email string) request {
	return request{Path: "/users", Key: rand.Text(), Body: fmt.Appendf(nil, `{"email": "%s"}`, email)}
}

func spendOf(user string, amount int64) request {
	body := fmt.Appendf(nil, `{"amount": %d}`, amount)
	return request{Path: "/accounts/" + user + "/spend", Key: rand.Text(), Body: body}
}

// userID reads the answer to a registration.
func (r response) userID() (string, error) {
	if r.Status != http.StatusCreated {
		return "", fmt.Errorf("a registration got %d: %s", r.Status, r.Answer)
	}
	var user struct{ ID string }
	err := json.Unmarshal(r.Answer, &user)
	return user.ID, err
}
