package explore_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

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

func TestAWriteThatBeginsLikeASettingIsAStep(t *testing.T) {
	t.Parallel()
	for _, write := range []string{
		`SELECT set_config('app.actor', 'bonus', true), give('ann')`,
		`WITH kinds AS (SELECT count(*) FROM pg_enum) INSERT INTO grants SELECT 'ann', 50 FROM kinds`,
	} {
		s := within(only(1, explore.Crash), subject(func(p *explore.Process, m *message.Message) error {
			first, err := postgres.Changed(m.Context(), p.DB, byKey, "ann")
			if err != nil || !first {
				return err
			}
			return postgres.Exec(m.Context(), p.DB, write)
		}, "ann"))
		s.Migrate = explore.SQL(tables + `;
			CREATE FUNCTION give(u text) RETURNS void LANGUAGE sql AS 'INSERT INTO grants VALUES (u, 50)'`)
		Equal(t, "found after "+write, search(t, s).Found, "0")
	}
}

func TestALargeNumberIsNotTakenForATime(t *testing.T) {
	t.Parallel()
	s := within(only(1, explore.Repeat), subject(statements(`
		UPDATE wallets SET doc = jsonb_build_object('balance', (doc->>'balance')::bigint + 1, 'at', now())`), "ann"))
	s.Migrate = explore.SQL(`CREATE TABLE wallets AS SELECT '{"balance": 2000000000}'::jsonb AS doc`)
	s.Rule = explore.Rule{}
	Equal(t, "verdict", search(t, s).Verdict, explore.Failed)
}
