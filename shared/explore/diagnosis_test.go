package explore_test

import (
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

// nextLine is how a diagnosis names the line after the caller's.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("at explore/diagnosis_test.go:", line+1)
}

// The server is this test's own, so that whatever is left on it is the explorer's. Main checks for goroutines.
func TestAHandlerThatMisbehavesGetsADiagnosisAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	server := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	defer server.Close()
	for _, c := range []struct {
		says   []string
		handle handler
	}{
		{[]string{"panics " + nextLine(), "nil map"}, func(*explore.Process, *message.Message) error {
			map[string]int(nil)["ann"]++ //nolint:staticcheck // it is meant to panic
			return nil
		}},
		{[]string{"hangs " + nextLine(), "raise Bounds.Patience"}, func(_ *explore.Process, m *message.Message) error {
			<-m.Context().Done()
			return nil
		}},
		{[]string{"hangs " + nextLine()}, func(p *explore.Process, _ *message.Message) error {
			return postgres.Exec(context.Background(), p.DB, `SELECT pg_sleep(600)`)
		}},
		{[]string{"is in a loop", nextLine()}, func(p *explore.Process, m *message.Message) error {
			for postgres.Exec(m.Context(), p.DB, `SELECT`) == nil {
				continue
			}
			return nil
		}},
		{[]string{"leaves the rows of the query " + nextLine()}, func(p *explore.Process, m *message.Message) error {
			_, err := p.DB.QueryContext(m.Context(), `SELECT 1`) //nolint:rowserrcheck // it is meant to leave them
			return err
		}},
		{[]string{"leaves the transaction that began " + nextLine()}, func(p *explore.Process, m *message.Message) error {
			_, err := p.DB.BeginTx(m.Context(), nil)
			return err
		}},
		{[]string{"are still open"}, func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				return postgres.Each(m.Context(), tx, func(int) { _ = postgres.Exec(m.Context(), tx, `SELECT`) }, `SELECT 1`)
			})
		}},
		{[]string{"waits for a lock that it holds itself", "outside its transaction"}, func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				const insert = `INSERT INTO welcomed VALUES ('ann')`
				return errors.Join(postgres.Exec(m.Context(), tx, insert), postgres.Exec(m.Context(), p.DB, insert))
			})
		}},
		{[]string{"OUTSIDE the transaction", "writes outside the transaction", "Found: 100"}, func(p *explore.Process, m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				if first, err := postgres.Changed(m.Context(), tx, `INSERT INTO welcomed VALUES ('ann') ON CONFLICT DO NOTHING`); !first {
					return err
				}
				return postgres.Exec(m.Context(), p.DB, `INSERT INTO grants VALUES ('ann', 50)`)
			})
		}},
		{[]string{"tried for ever", `column "amont"`}, statements(`INSERT INTO grants (amont) VALUES (50)`)},
		{[]string{"tried for ever", "duplicate key", "message 1 again"}, statements(`INSERT INTO welcomed VALUES (:user)`, grant)},
		{[]string{"without returning"}, func(*explore.Process, *message.Message) error { runtime.Goexit(); return nil }},
	} {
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
		Equal(t, "the story is short", len(result.Story) <= 20, true)
		Equal(t, "databases left, and so sessions", Number(t, server.Admin, `SELECT count(*) FROM pg_database WHERE datname LIKE '%explore%'`), 0)
	}
}

// words is a result's text without its line breaks.
func words(r explore.Result) string { return strings.Join(strings.Fields(r.String()), " ") }

func TestAGoroutineThatCannotBeEndedIsNamed(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	where, handle := nextLine(), func(*explore.Process, *message.Message) error {
		<-release
		return nil
	}
	result := search(t, within(explore.Bounds{Patience: 200 * time.Millisecond}, subject(handle, "ann")))
	Contains(t, words(result), "hangs "+where, "has left 2 goroutines running "+where)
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
		Contains(t, words(result), "not repeatable", "the statement at explore/diagnosis_test.go", "memory that is not made by the function that builds it")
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
