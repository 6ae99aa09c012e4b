package explore_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// A generated handler is a list of instructions, which work on one number.

type machine struct {
	ctx     context.Context
	process *explore.Process
	db      postgres.Querier
	user    string
	number  int
	memory  map[string]bool // of its process
}

var errDone = errors.New("the message is done")

func (m *machine) read(query string) (err error) {
	m.number, err = postgres.One[int](m.ctx, m.db, forUser(m.user, query))
	return err
}

func (m *machine) write(statement string) error {
	return postgres.Exec(m.ctx, m.db, forUser(m.user, statement))
}

var instructions = map[string]func(*machine) error{
	"read":  func(m *machine) error { return m.read(`SELECT n FROM counter`) },
	"lock":  func(m *machine) error { return m.read(`SELECT n FROM counter FOR UPDATE`) },
	"count": func(m *machine) error { return m.read(`SELECT count(*) FROM grants`) },
	"set":   func(m *machine) error { return m.write(fmt.Sprint(`UPDATE counter SET n = 1 + `, m.number)) },
	"add":   func(m *machine) error { return m.write(`UPDATE counter SET n = n + 1`) },
	"copy":  func(m *machine) error { return m.write(`INSERT INTO grants SELECT :user, n FROM counter`) },
	"grant": func(m *machine) error { return m.write(fmt.Sprintf(`INSERT INTO grants VALUES (:user, %d)`, m.number)) },
	"call":  func(m *machine) error { return m.process.Call(fmt.Sprint(m.user, m.number)) },
	"guard": func(m *machine) error {
		first, err := postgres.Changed(m.ctx, m.db, `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`, m.user)
		if err == nil && !first {
			return errDone
		}
		return err
	},
	"look": func(m *machine) error {
		err := m.read(`SELECT count(*) FROM grants WHERE user_id = :user`)
		if err == nil && m.number > 0 {
			return errDone
		}
		return err
	},
	"remember": func(m *machine) error {
		if m.memory[m.user] {
			return errDone
		}
		m.memory[m.user] = true
		return nil
	},
}

type generated struct {
	Instructions []string
	Isolation    sql.IsolationLevel // the default one stands for no transaction
	Swallows     bool               // its errors
}

func generate(random *rand.Rand) generated {
	names := slices.Sorted(maps.Keys(instructions))
	levels := []sql.IsolationLevel{
		sql.LevelDefault, sql.LevelReadCommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead,
	}
	g := generated{Isolation: levels[random.IntN(len(levels))], Swallows: random.IntN(6) == 0}
	for _, kinds := range [][]string{{"guard", "look", "read", "lock"}, names, {"set", "add", "copy", "grant"}} {
		g.Instructions = append(g.Instructions, kinds[random.IntN(len(kinds))])
	}
	g.Instructions = slices.Compact(g.Instructions) // a guard after itself would let nothing through
	return g
}

func (g generated) build(p *explore.Process) message.NoPublishHandlerFunc {
	memory := map[string]bool{}
	return func(msg *message.Message) error {
		err := g.run(&machine{ctx: msg.Context(), process: p, db: p.DB, user: string(msg.Payload), memory: memory})
		if g.Swallows || errors.Is(err, errDone) {
			return nil
		}
		return err
	}
}

func (g generated) run(m *machine) error {
	commit := func() error { return nil }
	if g.Isolation != sql.LevelDefault {
		tx, err := m.process.DB.BeginTx(m.ctx, &sql.TxOptions{Isolation: g.Isolation})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		m.db = tx
		commit = tx.Commit
	}
	for _, name := range g.Instructions {
		if err := instructions[name](m); err != nil {
			return err
		}
	}
	return commit()
}

const wholeState = `
	SELECT concat_ws(' / ', (TABLE counter), ARRAY(SELECT g::text FROM grants g ORDER BY 1),
		ARRAY(TABLE welcomed ORDER BY 1), ARRAY(TABLE explore.calls))`

func (g generated) subject(bounds explore.Bounds) explore.Subject {
	s := within(bounds, subject(nil, "ann", "bob"))
	s.Handler = g.build
	s.Migrate = explore.SQL(tables + `; CREATE TABLE counter AS SELECT 0 AS n`)
	s.Rule = explore.Rule{}
	return s
}

// endStates searches with a rule that always holds.
func endStates(t *testing.T, s explore.Subject) (states []string, schedules int) {
	var mu sync.Mutex
	s.Rule = explore.Rule{Go: func(ctx context.Context, state explore.State) (string, error) {
		found, err := postgres.One[string](ctx, state.DB, wholeState)
		mu.Lock()
		defer mu.Unlock()
		states = append(states, found)
		return "", err
	}}
	result := search(t, s)
	Equal(t, "verdict of "+result.String(), result.Verdict, explore.Held)
	return slices.Compact(slices.Sorted(slices.Values(states[:result.Schedules]))), result.Schedules // less the rounds
}

func TestTheReducedSearchFindsWhatTheExhaustiveOneDoes(t *testing.T) {
	t.Parallel()
	// Few kinds at a time, since one kind often leads to the states of another, and would hide that they are missing.
	mixes := []explore.Bounds{
		only(2, explore.Crash, explore.Repeat),
		only(2, explore.Switch, explore.Error, explore.Reorder),
		only(2, explore.Switch, explore.Repeat, explore.LostReply),
		only(3, explore.Switch, explore.Crash),
	}
	random := rand.New(rand.NewPCG(1, 2))
	var played, all int
	for i := range *handlers {
		g := generate(random)
		reduced := mixes[i%len(mixes)]
		reduced.Failures = 1
		exhaustive := reduced
		exhaustive.Exhaustive = true

		some, few := endStates(t, g.subject(reduced))
		every, many := endStates(t, g.subject(exhaustive))
		Equal(t, fmt.Sprintf("the end states of %+v", g), some, every)
		Equal(t, fmt.Sprintf("the verdict on %+v", g),
			search(t, g.subject(reduced)).Verdict, search(t, g.subject(exhaustive)).Verdict)
		played += few
		all += many
	}
	t.Logf("%d schedules in place of %d", played, all)
	Equal(t, "it has left some out", played < all*3/4, true)
}

var handlers = flag.Int("handlers", 8, "how many generated handlers to search in both ways")

func TestACountOfTriesIsNotReducedAway(t *testing.T) {
	t.Parallel()
	// It gives up on a message at its fourth delivery, although no try has succeeded.
	s := subject(nil, "ann")
	s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		tries := 0
		return func(m *message.Message) error {
			tries++
			if tries > 3 {
				return nil
			}
			return statements(grantOnce)(p, m)
		}
	}
	Equal(t, "found", search(t, within(only(3, explore.Error), s)).Found, "0")
}

func TestALockThatOutlastsItsJobIsNotReducedAway(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		conn, err := p.DB.Conn(m.Context())
		if err != nil {
			return err
		}
		defer conn.Close()
		isFree, err := postgres.One[bool](m.Context(), conn, `SELECT pg_try_advisory_lock(1)`)
		if err != nil || !isFree { // another consumer is at it
			return err
		}
		if err := postgres.Exec(m.Context(), p.DB, `TABLE grants`); err != nil {
			return err // and the lock stays
		}
		return postgres.Exec(m.Context(), conn, forUser("ann", grantOnce)+`; SELECT pg_advisory_unlock(1)`)
	}, "ann")
	s.Bounds = only(2, explore.Error, explore.Switch)
	Equal(t, "found", search(t, s).Found, "0")
}

func TestAProcessThatIsSeenToRememberIsNotReduced(t *testing.T) {
	t.Parallel()
	// It skips a repeat, unless a grant has once failed here. Nothing shows that in the try after the failure.
	s := subject(nil, "ann")
	s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		var done, inDoubt bool
		return func(m *message.Message) error {
			if done && !inDoubt {
				return nil
			}
			if err := postgres.Exec(m.Context(), p.DB, `TABLE grants`); err != nil {
				return err
			}
			err := statements(grant)(p, m)
			inDoubt = inDoubt || err != nil
			done = err == nil
			return err
		}
	}
	s.Bounds = only(2, explore.Error, explore.Repeat)
	s.Bounds.Failures = 1
	Equal(t, "found", search(t, s).Found, "100")
}

func TestAnswersThatDifferAreNotReducedAway(t *testing.T) {
	t.Parallel()
	// If the grant is new, it answers even though it cannot read the balance.
	route := func(p *explore.Process) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			granted, err := postgres.Changed(r.Context(), p.DB, forUser("ann", grantOnce))
			var balance int
			if err == nil {
				balance, err = postgres.One[int](r.Context(), p.DB, `SELECT sum(amount) FROM grants`)
			}
			if err != nil && !granted {
				w.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprint(w, balance)
		})
	}
	Equal(t, "found", search(t, explore.Subject{
		Migrate:  explore.SQL(tables),
		Routes:   route,
		Requests: []explore.Request{{Path: "/grant"}},
		Rule:     explore.Rule{SQL: `SELECT count(DISTINCT body) FROM explore.answers`, Want: "1"},
		Bounds:   explore.Bounds{Faults: 2},
	}).Found, "2")
}
