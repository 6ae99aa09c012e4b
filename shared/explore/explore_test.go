package explore_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestMain(m *testing.M) { Main(m) }

func search(t *testing.T, subject explore.Subject) explore.Result {
	t.Helper()
	return Must(explore.Search(t.Context(), Server(t).AdminURL(), subject))(t)
}

const tables = `CREATE TABLE welcomed (user_id text PRIMARY KEY); CREATE TABLE grants (user_id text, amount int)`

type handler = func(p *explore.Process, m *message.Message) error

// subject has a message for each user, and wants 50 for each.
func subject(handle handler, users ...string) explore.Subject {
	s := explore.Subject{
		Migrate: explore.SQL(tables),
		Handler: func(p *explore.Process) message.NoPublishHandlerFunc {
			return func(m *message.Message) error { return handle(p, m) }
		},
		Rule: explore.Rule{SQL: `SELECT coalesce(sum(amount), 0) FROM grants`, Want: fmt.Sprint(50 * len(users))},
	}
	for _, user := range users {
		s.Messages = append(s.Messages, message.NewMessage("id-of-"+user, []byte(user)))
	}
	return s
}

// statements runs each in one transaction, with the payload for :user.
func statements(all ...string) handler {
	return func(p *explore.Process, m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			for _, statement := range all {
				if err := postgres.Exec(m.Context(), tx, forUser(string(m.Payload), statement)); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func forUser(user, statement string) string {
	return strings.ReplaceAll(statement, ":user", "'"+user+"'")
}

const (
	grant     = `INSERT INTO grants VALUES (:user, 50)`
	grantOnce = `
		WITH first AS (INSERT INTO welcomed VALUES (:user) ON CONFLICT DO NOTHING RETURNING *)
		INSERT INTO grants SELECT user_id, 50 FROM first`
)

// only switches off every other fault.
func only(most int, faults ...explore.Fault) explore.Bounds {
	all := []explore.Fault{
		explore.Repeat, explore.NewID, explore.Later, explore.Reorder, explore.Switch,
		explore.Crash, explore.Error, explore.LostReply,
	}
	others := slices.DeleteFunc(all, func(f explore.Fault) bool { return slices.Contains(faults, f) })
	return explore.Bounds{Faults: most, Failures: most, Without: others}
}

func within(bounds explore.Bounds, s explore.Subject) explore.Subject {
	s.Bounds = bounds
	return s
}

func TestTheCountOfSchedulesIsTheOneWorkedOutOnPaper(t *testing.T) {
	t.Parallel()
	once := statements(grantOnce)
	twoSteps := statements(`SELECT`, grantOnce)
	for _, c := range []struct {
		name    string
		subject explore.Subject
		count   int
	}{
		// A delivery can crash before its statement, its commit or its ack, and so can the next: 1 + 3 + 3×3.
		{"two crashes", within(only(2, explore.Crash), subject(once, "ann")), 13},
		// The BEGIN, the statement or the commit fails, or the commit's reply is lost: 1 + 4.
		{"one error", within(only(1, explore.Error, explore.LostReply), subject(once, "ann")), 5},
		// Three messages have 3! orders.
		{"every order", within(only(2, explore.Reorder), subject(once, "ann", "bob", "cy")), 6},
		// After the first message it can come again, and after the second either can, in two ways each:
		// 1 + (1 + 2)×2.
		{"one repeat", within(only(1, explore.Repeat, explore.NewID), subject(once, "ann", "bob")), 7},
		// A and B have two statements and a commit each, and A's three fall among the six places in 20 ways.
		// Or A takes both messages.
		{"every interleaving", within(only(9, explore.Switch), subject(twoSteps, "ann", "bob")), 21},
	} {
		c.subject.Bounds.Exhaustive = true
		result := search(t, c.subject)
		Equal(t, c.name+": verdict", result.Verdict, explore.Held)
		Equal(t, c.name, result.Schedules, c.count)
	}
}

func TestEachFaultCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]explore.Fault{
		"the balance as the guard":  explore.Repeat,
		"the message id as the key": explore.NewID,
		"read, add, write":          explore.Switch,
		"last writer wins":          explore.Reorder,
		"guard, then effect apart":  explore.Crash,
		"a swallowed error":         explore.Error,
		"undo after an error":       explore.LostReply,
	} {
		wrong := exhibit(name)
		wrong.Bounds = only(1, fault)
		Equal(t, name+" with "+string(fault), search(t, wrong).Verdict, explore.Failed)
		wrong.Bounds.Without = append(wrong.Bounds.Without, fault)
		Equal(t, name+" without it", search(t, wrong).Verdict, explore.Held)
	}
}

func TestThreeConsumersFindWhatTwoCannot(t *testing.T) {
	t.Parallel()
	// Each counts the others that are at work, and the third to begin finds two.
	const grantUnlessThird = `
		INSERT INTO grants SELECT :user, 50 WHERE 3 > (
			SELECT count(*) FROM pg_locks
			WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		)`
	crowded := subject(statements(`SELECT pg_advisory_xact_lock_shared(1)`, grantUnlessThird), "ann", "bob", "cy")
	crowded.Bounds = only(2, explore.Switch)
	Equal(t, "with two", search(t, crowded).Verdict, explore.Held)
	crowded.Bounds.Consumers = 3
	Contains(t, search(t, crowded).String(), "Failed", "consumer C")
}

func TestThreeConsumersThatWaitForOneLockAreSearchedToTheEnd(t *testing.T) {
	t.Parallel()
	// After a crash of the first, PostgreSQL chooses which of the other two gets the key.
	s := subject(statements(forUser("ann", grantOnce)), "a", "b", "c")
	s.Rule.Want = "50"
	s.Bounds = only(4, explore.Switch, explore.Crash)
	s.Bounds.Consumers = 3
	s.Bounds.Failures = 1
	result := search(t, s)
	Equal(t, "verdict of "+result.String(), result.Verdict, explore.Held)
}

func TestAUsedUpBudgetIsNeverCalledHeld(t *testing.T) {
	t.Parallel()
	for _, bounds := range []explore.Bounds{{Schedules: 20}, {Time: time.Nanosecond}} {
		result := search(t, within(bounds, subject(statements(grantOnce), "ann")))
		Equal(t, "verdict", result.Verdict, explore.Stopped)
		Equal(t, "holds", result.Holds, false)
		Contains(t, result.String(), "Stopped after", "The budget ran out")
	}
}

func TestATokenPlaysItsScheduleAgain(t *testing.T) {
	t.Parallel()
	wrong := exhibit("look then insert")
	url := Server(t).AdminURL()
	found := search(t, wrong)
	again := Must(explore.Replay(t.Context(), url, wrong, " "+strings.ToUpper(found.Token)+"\r\n"))(t)
	Equal(t, "the story", again.Story, found.Story)
	Equal(t, "the verdict", again.Verdict, explore.Failed)

	mended := Must(explore.Replay(t.Context(), url, exhibit("an advisory lock"), found.Token))(t)
	Contains(t, mended.String(),
		"Held in 1 schedule", "WAITS for a lock that A holds", "has the lock, and goes on", "this schedule alone")

	_, err := explore.Replay(t.Context(), url, wrong, "99ax")
	Refused(t, err, "does not fit")
	_, err = explore.Replay(t.Context(), url, wrong, "")
	Refused(t, err, "is no schedule")
}

func TestADeadlockEndsAsItWouldInPostgreSQL(t *testing.T) {
	t.Parallel()
	var deadlocks atomic.Int64
	lockCrosswise := statements(
		`SELECT pg_advisory_xact_lock((:user = 'ann')::int)`,
		`SELECT pg_advisory_xact_lock((:user <> 'ann')::int)`,
		grantOnce,
	)
	s := subject(func(p *explore.Process, m *message.Message) error {
		err := lockCrosswise(p, m)
		if postgres.Deadlocked(err) {
			deadlocks.Add(1)
		}
		return err
	}, "ann", "bob")
	Equal(t, "verdict", search(t, within(only(2, explore.Switch), s)).Verdict, explore.Held)
	Equal(t, "the handler met deadlocks", deadlocks.Load() > 0, true)
}

func TestAConsumerThatPollsForALockLetsItsHolderGoOn(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			for {
				got, err := postgres.One[bool](m.Context(), tx, `SELECT pg_try_advisory_xact_lock(1)`)
				if err != nil {
					return err
				}
				if got {
					return postgres.Exec(m.Context(), tx, `INSERT INTO grants VALUES ('', 50)`)
				}
			}
		})
	}, "ann", "bob")
	Equal(t, "verdict", search(t, within(only(1, explore.Switch), s)).Verdict, explore.Held)
}

func TestACrashFreesTheSessionsLocksAndEndsALoopOfRetries(t *testing.T) {
	t.Parallel()
	retryForEver := func(p *explore.Process, _ *message.Message) error {
		for {
			if grantUnderSessionLock(context.Background(), p.DB) == nil {
				return nil
			}
		}
	}
	result := search(t, within(only(2, explore.Crash), subject(retryForEver, "ann")))
	Equal(t, "verdict", result.Verdict, explore.Held)
	Equal(t, "notes", result.Notes, nil)
}

func grantUnderSessionLock(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	for _, statement := range []string{
		`SELECT pg_advisory_lock(1)`,
		`BEGIN`,
		forUser("ann", grantOnce),
		`COMMIT`,
		`SELECT pg_advisory_unlock(1)`,
	} {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// A procedure may commit by itself, so it is one step. Both calls take their snapshot, wait, and insert.
// Taking turns never shows that, since the second then sees the first's row.
func TestARaceInsideOneStatementIsFoundByTheParallelRounds(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.Exec(m.Context(), p.DB, `CALL grant_once()`)
	}, "ann")
	s.Migrate = explore.SQL(tables + `; CREATE PROCEDURE grant_once() LANGUAGE sql AS $$
		INSERT INTO grants SELECT 'ann', 50 FROM pg_sleep(0.02) WHERE NOT EXISTS (SELECT FROM grants) $$`)
	result := search(t, within(only(2, explore.Repeat, explore.Switch), s))
	Equal(t, "token", result.Token, "parallel")
	Contains(t, result.String(), "Found:     100", "at the very same moment")
}

func TestEveryScheduleStartsFromWhatTheMigrationsLeft(t *testing.T) {
	t.Parallel()
	order := statements(`INSERT INTO "Shop"."Orders" (buyer) VALUES (1)`, `UPDATE buyers SET orders = orders + 1`)
	s := subject(order, "ann")
	s.Migrate = explore.SQL(`
		CREATE TABLE buyers (
			id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
			orders int,
			twice int GENERATED ALWAYS AS (2 * orders) STORED
		);
		CREATE SCHEMA "Shop";
		CREATE TABLE "Shop"."Orders" (id serial, buyer int REFERENCES buyers) PARTITION BY RANGE (id);
		CREATE TABLE "Shop".all_orders PARTITION OF "Shop"."Orders" DEFAULT;
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''append-only''; END';
		CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON "Shop".all_orders EXECUTE FUNCTION refuse();
		INSERT INTO buyers (orders) VALUES (1); INSERT INTO "Shop"."Orders" (buyer) VALUES (1)`)
	s.Rule = explore.Rule{SQL: `
		SELECT 'wrong' FROM buyers, (SELECT count(*) AS n, max(id) AS last FROM "Shop"."Orders") o
		WHERE (id, twice) <> (1, 2 * n) OR last > 5`}
	s.Bounds = only(3, explore.Crash)
	s.Bounds.Without = []explore.Fault{explore.Switch, explore.NewID}
	s.Bounds.Databases = 1
	result := search(t, s)
	Equal(t, "verdict of "+result.String(), result.Verdict, explore.Held)
	Equal(t, "the tables were truncated too", result.Schedules > 100, true)
}

func TestASubjectThatCannotWorkIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*explore.Subject){
		"needs Migrate":               func(s *explore.Subject) { s.Migrate = nil },
		"migrate: pq: syntax error":   func(s *explore.Subject) { s.Migrate = explore.SQL(`CREATE TABEL x`) },
		"needs Messages":              func(s *explore.Subject) { s.Messages = nil },
		"both a Handler and a Ledger": func(s *explore.Subject) { s.Ledger = explore.Contracts() },
		"1 and 2 are the same":        func(s *explore.Subject) { s.Messages = append(s.Messages, s.Messages[0]) },
		"the limit is 20":             func(s *explore.Subject) { s.Messages = slices.Repeat(s.Messages, 21) },
		`unknown fault "crashes"`:     func(s *explore.Subject) { s.Bounds.Without = []explore.Fault{"crashes"} },
		"3 consumers":                 func(s *explore.Subject) { s.Bounds.Consumers = 4 },
		"negative":                    func(s *explore.Subject) { s.Bounds.Failures = -1 },
		`"grantz" does not exist`:     func(s *explore.Subject) { s.Rule.SQL = `TABLE grantz` },
		"neither SQL nor Go":          func(s *explore.Subject) { s.Rule.SQL = "" },
		`Ignore names "grants.id"`:    func(s *explore.Subject) { s.Rule = explore.Rule{Ignore: []string{"grants.id"}} },
		"ROLLBACK": func(s *explore.Subject) {
			*s = subject(func(p *explore.Process, m *message.Message) error {
				_ = postgres.InTx(m.Context(), p.DB, func(*sql.Tx) error { return sql.ErrNoRows })
				return nil
			}, "ann")
			s.Rule = explore.Rule{}
		},
		"it would prove nothing": func(s *explore.Subject) { s.Rule = explore.Rule{Ignore: []string{"grants", "welcomed"}} },
	} {
		s := subject(statements(grantOnce), "ann")
		spoil(&s)
		_, err := explore.Search(t.Context(), Server(t).AdminURL(), s)
		Refused(t, err, cause)
	}
}
