package explore_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// These are wrong handlers whose fault is easy to overlook. None may be called held.

var noUserTwice = explore.Rule{SQL: `SELECT user_id FROM grants GROUP BY 1 HAVING count(*) > 1`}

func TestAWriteThroughAPoolOfItsOwnStopsTheSearch(t *testing.T) {
	t.Parallel()
	server := Server(t)
	s := subject(func(p *explore.Process, m *message.Message) error {
		name, err := postgres.One[string](m.Context(), p.DB, `SELECT current_database()`)
		if err != nil {
			return err
		}
		own, err := sql.Open("postgres", server.URL(name))
		if err != nil {
			return err
		}
		defer own.Close()
		_, err = own.Exec(`INSERT INTO grants SELECT 'ann', 50 WHERE NOT EXISTS (SELECT FROM grants)`)
		return err
	}, "ann")
	Contains(t, words(search(t, s)), "Stopped", "grants was changed behind the explorer's back", "Process.URL")
}

func TestASubjectThatDoesNothingInSightIsNotHeld(t *testing.T) {
	t.Parallel()
	s := subject(func(*explore.Process, *message.Message) error { return nil }, "ann")
	s.Rule = noUserTwice
	Contains(t, words(search(t, s)), "Stopped", "sends no statement")
}

func TestWorkAfterTheHandlerHasReturnedIsNotHeld(t *testing.T) {
	t.Parallel()
	s := subject(nil, "ann", "bob")
	s.Rule = noUserTwice
	s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		return func(m *message.Message) error {
			context.AfterFunc(m.Context(), func() { _, _ = p.DB.Exec(`INSERT INTO grants VALUES ('ann', 50)`) })
			return statements(`SELECT count(*) FROM grants`)(p, m)
		}
	}
	Equal(t, "holds", search(t, s).Holds, false)
}

func TestAFunctionThatWritesCanRaceWithItsCommit(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.Exec(m.Context(), p.DB, `SELECT grant_once()`)
	}, "ann")
	s.Migrate = explore.SQL(tables + `; CREATE FUNCTION grant_once() RETURNS void LANGUAGE sql AS $$
		INSERT INTO grants SELECT 'ann', 50 WHERE NOT EXISTS (SELECT FROM grants) $$`)
	Equal(t, "token", search(t, s).Token, "2br1")
}

func TestTheBackgroundWorkRunsBesideAHandler(t *testing.T) {
	t.Parallel()
	// Each adds one, once.
	counting := func(lock string) explore.Result {
		count := func(ctx context.Context, db *sql.DB, who string) error {
			return postgres.InTx(ctx, db, func(tx *sql.Tx) error {
				first, err := postgres.Changed(ctx, tx, `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`, who)
				if err != nil || !first {
					return err
				}
				n, err := postgres.One[int](ctx, tx, `SELECT amount FROM grants `+lock)
				if err != nil {
					return err
				}
				return postgres.Exec(ctx, tx, `UPDATE grants SET amount = $1`, n+1)
			})
		}
		s := subject(func(p *explore.Process, m *message.Message) error { return count(m.Context(), p.DB, "handler") }, "a")
		s.Background = func(ctx context.Context, p *explore.Process) error { return count(ctx, p.DB, "background") }
		s.Migrate = explore.SQL(tables + `; INSERT INTO grants VALUES ('', 0)`)
		s.Rule.Want = "2"
		return search(t, within(only(1, explore.Switch), s))
	}
	Equal(t, "found", counting("").Found, "1")
	Equal(t, "with a lock", counting("FOR UPDATE").Verdict, explore.Held)
}

// guardedBy is a subject whose guard is a statement that changes a row the first time. $1 comes from key.
func guardedBy(guard string, key func(*explore.Process, *message.Message) string) explore.Subject {
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			first, err := postgres.Changed(m.Context(), tx, guard, key(p, m))
			if err != nil || !first {
				return err
			}
			return postgres.Exec(m.Context(), tx, `INSERT INTO grants VALUES ('ann', 50)`)
		})
	}, "ann")
	s.Migrate = explore.SQL(tables + `;
		CREATE TABLE daily (key text, day date DEFAULT current_date, PRIMARY KEY (key, day));
		CREATE TABLE seen (key text PRIMARY KEY, at timestamptz)`)
	s.Bounds = only(1, explore.Repeat, explore.Later)
	return s
}

const byKey = `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`

func TestAGuardThatDependsOnTheClockFailsWhenTheMessageComesMuchLater(t *testing.T) {
	t.Parallel()
	user := func(*explore.Process, *message.Message) string { return "ann" }
	for name, s := range map[string]explore.Subject{
		"the process's date": guardedBy(byKey, func(p *explore.Process, _ *message.Message) string {
			return p.Now().Format("02.01.2006")
		}),
		"the context's date": guardedBy(byKey, func(_ *explore.Process, m *message.Message) string {
			return clock.Now(m.Context()).Format("Jan 2006")
		}),
		"the system's date": guardedBy(byKey, func(*explore.Process, *message.Message) string {
			return "ann:" + time.Now().Format(time.DateOnly)
		}),
		"the server's date": guardedBy(`INSERT INTO welcomed VALUES ($1::text || current_date) ON CONFLICT DO NOTHING`, user),
		"a default":         guardedBy(`INSERT INTO daily VALUES ($1) ON CONFLICT DO NOTHING`, user),
		"30 days since": guardedBy(`INSERT INTO seen VALUES ($1, now())
			ON CONFLICT (key) DO UPDATE SET at = now() WHERE seen.at < now() - interval '30 days'`, user),
		"30 days to come": guardedBy(`INSERT INTO seen VALUES ($1, now() + interval '30 days')
			ON CONFLICT (key) DO UPDATE SET at = excluded.at WHERE seen.at < now()`, user),
	} {
		t.Run(name, func(t *testing.T) {
			Contains(t, words(search(t, s)), "Failed", "again, 400 days later", "Found: 100")
			s.Bounds.Without = append(s.Bounds.Without, explore.Later)
			Equal(t, "without Later", search(t, s).Verdict, explore.Held)
		})
	}
}

func TestAMessagesOwnTimeStaysAndARuleSeesTheTimesAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	sent := time.Now()
	for _, written := range []string{sent.Format(time.RFC3339Nano), sent.Format(time.DateOnly)} {
		s := guardedBy(byKey, func(_ *explore.Process, m *message.Message) string { return string(m.Payload) })
		s.Messages[0].Payload = []byte(written)
		Equal(t, "with the key "+written, search(t, s).Verdict, explore.Held)
	}

	s := guardedBy(`INSERT INTO seen VALUES ($1, now()) ON CONFLICT DO NOTHING`,
		func(*explore.Process, *message.Message) string { return "ann" })
	s.Rule = explore.Rule{SQL: `SELECT at > now() - interval '1 day' FROM seen`, Want: "true"}
	Equal(t, "a rule about the time", search(t, s).Verdict, explore.Held)
	s.Rule = explore.Rule{}
	Equal(t, "the default rule", search(t, s).Verdict, explore.Held)
}

func TestATableThatNoScheduleTouchesIsNeverReset(t *testing.T) {
	t.Parallel()
	s := within(only(1, explore.Crash), subject(statements(grantOnce), "ann"))
	s.Migrate = explore.SQL(tables + `; CREATE TABLE prices AS SELECT txid_current() % (2^32)::bigint AS written`)
	s.Rule = explore.Rule{SQL: `SELECT xmin::text = written::text FROM prices`, Want: "true"}
	Equal(t, "verdict", search(t, s).Verdict, explore.Held)
}

func TestARoleWithCreatedbIsEnough(t *testing.T) {
	t.Parallel()
	server := Server(t)
	as := func(role, rights string) string {
		Exec(t, server.Admin, fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD 'secret' %s`, role, rights))
		address := Must(url.Parse(server.AdminURL()))(t)
		address.User = url.UserPassword(role, "secret")
		return address.String()
	}
	owner := as("explorer_"+strings.ToLower(t.Name()), "CREATEDB")

	// Resetting must get past a foreign key from a table that is not touched, a trigger and a rule.
	s := subject(statements(grantOnce, `UPDATE buyers SET seen = true`), "ann")
	s.Migrate = explore.SQL(tables + `;
		CREATE TABLE buyers (id int PRIMARY KEY, seen boolean);
		CREATE TABLE cards (buyer int REFERENCES buyers ON DELETE CASCADE);
		INSERT INTO buyers VALUES (1); INSERT INTO cards VALUES (1);
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''append-only''; END';
		CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON grants EXECUTE FUNCTION refuse();
		CREATE RULE stay AS ON DELETE TO welcomed DO INSTEAD NOTHING`)
	s.Rule = explore.Rule{SQL: `SELECT sum(amount), (SELECT count(*) FROM cards) FROM grants`, Want: "50, 1"}
	s.Bounds = explore.Bounds{Databases: 1, Exhaustive: true, Faults: 3, Without: []explore.Fault{explore.NewID}}
	result := Must(explore.Search(t.Context(), owner, s))(t)
	Equal(t, "verdict of "+result.String(), result.Verdict, explore.Held)
	Equal(t, "the tables were truncated too", result.Schedules > 200, true)

	Equal(t, "a race", Must(explore.Search(t.Context(), owner, exhibit("look then insert")))(t).Found, "100")
	_, err := explore.Search(t.Context(), as("explorer_without_rights", ""), s)
	Refused(t, err, "needs CREATEDB")
}
