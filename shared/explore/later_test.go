package explore_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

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

func justAnn(*explore.Process, *message.Message) string { return "ann" }

const byKey = `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`

func TestAGuardThatDependsOnTheClockFailsWhenTheMessageComesMuchLater(t *testing.T) {
	t.Parallel()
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
		"the server's date": guardedBy(`
			INSERT INTO welcomed VALUES ($1::text || current_date) ON CONFLICT DO NOTHING`, justAnn),
		"the server's month": guardedBy(`
			INSERT INTO daily VALUES ($1, date_trunc('month', now())) ON CONFLICT DO NOTHING`, justAnn),
		"a default": guardedBy(`INSERT INTO daily VALUES ($1) ON CONFLICT DO NOTHING`, justAnn),
		"30 days since": guardedBy(`INSERT INTO seen VALUES ($1, now())
			ON CONFLICT (key) DO UPDATE SET at = now() WHERE seen.at < now() - interval '30 days'`, justAnn),
		"30 days to come": guardedBy(`INSERT INTO seen VALUES ($1, now() + interval '30 days')
			ON CONFLICT (key) DO UPDATE SET at = excluded.at WHERE seen.at < now()`, justAnn),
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
	sent := time.Now().Truncate(time.Microsecond).Add(900 * time.Nanosecond) // which PostgreSQL rounds up
	for _, written := range []string{sent.Format(time.RFC3339Nano), sent.Format(time.DateOnly)} {
		s := guardedBy(`INSERT INTO welcomed VALUES ($1::timestamptz) ON CONFLICT DO NOTHING`,
			func(_ *explore.Process, m *message.Message) string { return string(m.Payload) })
		s.Messages[0].Payload = []byte(written)
		Equal(t, "with the key "+written, search(t, s).Verdict, explore.Held)
	}

	s := guardedBy(`INSERT INTO seen VALUES ($1, now()) ON CONFLICT DO NOTHING`, justAnn)
	s.Rule = explore.Rule{SQL: `SELECT at > now() - interval '1 day' FROM seen`, Want: "true"}
	Equal(t, "a rule about the time", search(t, s).Verdict, explore.Held)
	s.Rule = explore.Rule{}
	Equal(t, "the default rule", search(t, s).Verdict, explore.Held)
}

func TestTimePassesInAPartitionedTable(t *testing.T) {
	t.Parallel()
	s := guardedBy(`
		INSERT INTO log SELECT $1, now() WHERE NOT EXISTS (SELECT FROM log WHERE at > now() - interval '7 days')`, justAnn)
	s.Migrate = explore.SQL(tables + `;
		CREATE TABLE log (key text, at timestamptz) PARTITION BY RANGE (at);
		CREATE TABLE recent PARTITION OF log FOR VALUES FROM (now() - interval '30 days') TO (MAXVALUE);
		CREATE TABLE old PARTITION OF log DEFAULT`)
	Equal(t, "found", search(t, s).Found, "100")
}

func TestTheDefaultRuleSeesThatALateRepeatRenewsATrial(t *testing.T) {
	t.Parallel()
	onConflict := func(do string) explore.Verdict {
		s := guardedBy("", nil)
		start := statements(`INSERT INTO seen VALUES (:user, now() + interval '30 days') ON CONFLICT (key) DO ` + do)
		s.Handler = subject(start).Handler
		s.Rule = explore.Rule{}
		return search(t, s).Verdict
	}
	Equal(t, "renewed", onConflict(`UPDATE SET at = excluded.at`), explore.Failed)
	Equal(t, "kept", onConflict(`NOTHING`), explore.Held)
}
