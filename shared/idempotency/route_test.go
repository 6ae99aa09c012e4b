package idempotency_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/bonuslab/shared/idempotency"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) { Main(m) }

// notes has a route that writes its id down, and then ends with the next error.
type notes struct {
	db     *sql.DB
	router http.Handler
	runs   atomic.Int64
	next   error
}

func newNotes(t *testing.T) *notes {
	t.Parallel()
	n := &notes{db: Open(t, URL(t))}
	Check(t, idempotency.Migrate(t.Context(), n.db))
	Exec(t, n.db, `CREATE TABLE notes (id text)`)
	router := web.New(slog.New(slog.DiscardHandler))
	router.POST("/notes/:id/:page", idempotency.Route(n.db, "note", web.NoBody, n.note))
	n.router = router
	return n
}

func (n *notes) note(ctx context.Context, tx *sql.Tx, r idempotency.Request[struct{}]) (string, error) {
	n.runs.Add(1)
	if err := postgres.Exec(ctx, tx, `INSERT INTO notes VALUES ($1)`, r.ID); err != nil {
		return "", err
	}
	return r.ID + "|" + r.Params["page"], n.next
}

func (n *notes) post(path, key string) (status int, answer string) {
	request := httptest.NewRequest(http.MethodPost, "/notes/"+path, nil)
	request.Header.Set("Idempotency-Key", key)
	response := httptest.NewRecorder()
	n.router.ServeHTTP(response, request)
	return response.Code, strings.TrimSpace(response.Body.String())
}

func TestRepeatsAtOneMomentRunOnce(t *testing.T) {
	n := newNotes(t)
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			if status, answer := n.post("a/1", "k"); status != http.StatusOK || answer != `"a|1"` {
				t.Error(status, answer)
			}
		})
	}
	clients.Wait()
	Equal(t, "runs", n.runs.Load(), 1)
}

func TestOnlyARefusalIsStoredAndNoErrorLeavesAWrite(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		first, repeat int
	}{
		"a refusal":  {problem.Conflict("no"), 409, 409},
		"bad input":  {problem.Invalid("no"), 400, 200},
		"busy":       {problem.New(503, "no"), 503, 200},
		"some error": {errors.New("no"), 500, 200},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNotes(t)
			n.next = c.err
			status, _ := n.post("a/1", "k")
			Equal(t, "the first answer", status, c.first)
			Equal(t, "notes", Number(t, n.db, `SELECT count(*) FROM notes`), 0)
			n.next = nil
			status, _ = n.post("a/1", "k")
			Equal(t, "the repeat", status, c.repeat)
		})
	}
}

func TestAKeyBelongsToThePathHoweverItIsSpelt(t *testing.T) {
	n := newNotes(t)
	for _, step := range []struct {
		path, answer string
		runs         int64
	}{
		{"a%20b/c", `"a b|c"`, 1},
		{"%20%61%20b/c", `"a b|c"`, 1},
		{"a/b%20c", `"a|b c"`, 2},
		{"a%2Fb%25/c", `"a/b%|c"`, 3},
		{"%20/c", "id is missing", 3},
		{"a%00/c", "control character", 3},
		{strings.Repeat("a", 513) + "/c", "the limit is 512", 3},
	} {
		_, answer := n.post(step.path, "k")
		Contains(t, answer, step.answer)
		Equal(t, "runs after "+step.path, n.runs.Load(), step.runs)
	}
}
