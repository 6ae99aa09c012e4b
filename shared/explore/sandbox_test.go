package explore_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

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

func TestAMaterializedViewIsResetToo(t *testing.T) {
	t.Parallel()
	s := within(only(1, explore.Error), subject(func(p *explore.Process, m *message.Message) error {
		if err := statements(grantOnce)(p, m); err != nil {
			return err
		}
		_ = postgres.Exec(m.Context(), p.DB, `REFRESH MATERIALIZED VIEW total`)
		return nil
	}, "ann"))
	s.Migrate = explore.SQL(tables + `; CREATE MATERIALIZED VIEW total AS SELECT coalesce(sum(amount), 0) FROM grants`)
	s.Rule.SQL = `TABLE total`
	Equal(t, "found", search(t, s).Found, "0")
}
