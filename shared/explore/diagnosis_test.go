package explore_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// atHandler is how a diagnosis names the first line in the body of a handler that begins on the caller's next line.
func atHandler() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("at explore/diagnosis_test.go:", line+2)
}

// noBalances is a map that nobody has made.
var noBalances map[string]int

// misbehaviours are handlers, each with what its diagnosis says.
var misbehaviours = []struct {
	kind   explore.CauseKind // empty if only the rule fails
	says   []string
	handle handler
}{
	{
		kind: explore.Panics,
		says: []string{"panics " + atHandler(), "nil map"},
		handle: func(*explore.Process, *message.Message) error {
			noBalances["ann"]++
			return nil
		},
	},
	{
		kind: explore.Hangs,
		says: []string{"hangs " + atHandler(), "raise Bounds.Patience"},
		handle: func(_ *explore.Process, m *message.Message) error {
			<-m.Context().Done()
			return nil
		},
	},
	{
		kind: explore.Hangs,
		says: []string{"hangs " + atHandler()},
		handle: func(p *explore.Process, _ *message.Message) error {
			return postgres.Exec(context.Background(), p.DB, `SELECT pg_sleep(600)`)
		},
	},
	{
		kind: explore.Loops,
		says: []string{"is in a loop", atHandler()},
		handle: func(p *explore.Process, m *message.Message) error {
			for postgres.Exec(m.Context(), p.DB, `SELECT`) == nil {
				continue
			}
			return nil
		},
	},
	{
		kind: explore.LeavesOpen,
		says: []string{"leaves the rows of the query " + atHandler()},
		handle: func(p *explore.Process, m *message.Message) error {
			rows, err := p.DB.QueryContext(m.Context(), `SELECT 1`)
			if err != nil {
				return err
			}
			return rows.Err()
		},
	},
	{
		kind: explore.LeavesOpen,
		says: []string{"leaves the transaction that began " + atHandler()},
		handle: func(p *explore.Process, m *message.Message) error {
			_, err := p.DB.BeginTx(m.Context(), nil)
			return err
		},
	},
	{
		kind: explore.KeepsFailing,
		says: []string{"tried for ever", "already a query being processed"},
		handle: func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				runAnother := func(*sql.Rows) error { return postgres.Exec(m.Context(), tx, `SELECT`) }
				return postgres.EachRow(m.Context(), tx, runAnother, `SELECT count(*) FROM grants`)
			})
		},
	},
	{
		kind: explore.WaitsForLock,
		says: []string{"waits for a lock that it holds itself", "outside its transaction"},
		handle: func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				const insert = `INSERT INTO welcomed VALUES ('ann')`
				return errors.Join(postgres.Exec(m.Context(), tx, insert), postgres.Exec(m.Context(), p.DB, insert))
			})
		},
	},
	{
		says: []string{"OUTSIDE the transaction", "writes outside the transaction", "Found: 100"},
		handle: func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				const guard = `INSERT INTO welcomed VALUES ('ann') ON CONFLICT DO NOTHING`
				first, err := postgres.Changed(m.Context(), tx, guard)
				if err != nil || !first {
					return err
				}
				return postgres.Exec(m.Context(), p.DB, `INSERT INTO grants VALUES ('ann', 50)`)
			})
		},
	},
	{
		kind:   explore.KeepsFailing,
		says:   []string{"tried for ever", `column "amont"`},
		handle: statements(`INSERT INTO grants (amont) VALUES (50)`),
	},
	{
		kind:   explore.KeepsFailing,
		says:   []string{"tried for ever", "duplicate key", "message 1 again"},
		handle: statements(`INSERT INTO welcomed VALUES (:user)`, grant),
	},
	{
		kind: explore.Panics,
		says: []string{"without returning"},
		handle: func(*explore.Process, *message.Message) error {
			runtime.Goexit()
			return nil
		},
	},
}

// The server is this test's own, so that whatever is left on it is the explorer's. Main checks for goroutines.
func TestAHandlerThatMisbehavesGetsADiagnosisAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	server := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	defer server.Close()

	for _, c := range misbehaviours {
		s := subject(c.handle, "ann")
		if strings.HasPrefix(c.says[0], "hangs") {
			s.Bounds.Patience = 500 * time.Millisecond
		} else {
			s.Bounds.Patience = time.Minute
		}
		result := Must(explore.Search(t.Context(), server.AdminURL(), s))(t)
		t.Log("\n" + result.String())
		Equal(t, c.says[0]+": verdict", result.Verdict, explore.Failed)
		Contains(t, words(result), c.says...)
		cause := cmp.Or(result.Cause, &explore.Cause{})
		Equal(t, c.says[0]+": kind", cause.Kind, c.kind)
		if strings.Contains(result.Diagnosis, " at explore/") {
			Contains(t, result.Diagnosis, fmt.Sprintf(" at %s:%d", cause.File, cause.Line))
		}
		Equal(t, "the story is short", len(result.Story) <= 20, true)
		left := Number(t, server.Admin, `SELECT count(*) FROM pg_database WHERE datname LIKE '%explore%'`)
		Equal(t, "databases left, and so sessions", left, 0)
	}
}

// words is a result's text without its line breaks.
func words(r explore.Result) string { return strings.Join(strings.Fields(r.String()), " ") }

func TestAHandlerThatCreatesATableStopsTheSearch(t *testing.T) {
	t.Parallel()
	const create = `CREATE TABLE IF NOT EXISTS later (id serial)`
	result := search(t, subject(statements(create), "ann"))
	Equal(t, "verdict", result.Verdict, explore.Stopped)
	Equal(t, "cause", *result.Cause, explore.Cause{Kind: explore.CreatesTable, Detail: create})
	Contains(t, result.Diagnosis, "creates later, which would outlast")
}

func TestAGoroutineThatCannotBeEndedIsNamed(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	where := atHandler()
	handle := func(*explore.Process, *message.Message) error {
		<-release
		return nil
	}
	result := search(t, within(explore.Bounds{Patience: 200 * time.Millisecond}, subject(handle, "ann")))
	Contains(t, words(result), "hangs "+where, "has left 3 goroutines running "+where)
}

func TestAHandlerThatIsNotRepeatableStopsTheSearch(t *testing.T) {
	t.Parallel()
	for _, from := range []int64{2, 30} { // at once, and in the middle of the search
		var calls atomic.Int64
		result := search(t, subject(func(p *explore.Process, m *message.Message) error {
			if calls.Add(1) >= from {
				_ = postgres.Exec(m.Context(), p.DB, `SELECT`)
			}
			return statements(grantOnce)(p, m)
		}, "ann"))
		Equal(t, "verdict", result.Verdict, explore.Stopped)
		Contains(t, words(result),
			"not repeatable",
			"the statement at explore/diagnosis_test.go",
			"memory that is not made by the function that builds it",
		)
	}
}

func TestAnInterruptedSearchEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	s := subject(statements(grantOnce), "ann", "bob")
	s.Progress = func(schedules int) {
		if schedules > 50 {
			cancel()
		}
	}
	_, err := explore.Search(ctx, Server(t).AdminURL(), s)
	Equal(t, "it was cut short", err != nil, true)
}
