package cmd_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "example.com/bonuslab/shared/pgtest"
)

// upgrade is the three databases of a folder in testdata, with what they held before any program ran on them.
type upgrade struct {
	*shell
	clients
	databases map[string]*sql.DB // by service, or "bus"
	tables    []dumpedTable
	balances  map[string]int64 // by user

	registration, bonus running
	notices             *noticeReceiver
}

// clients is a clients.json.
type clients struct {
	Users    map[string]string // ids, by name
	Messages map[string]string // by name
	Requests []struct {
		Service string
		request
		response
	}
}

type dumpedTable struct {
	database, name string
	columns        []string
	rows           string // a JSON array of objects
}

func loadRelease(s *shell, folder string) *upgrade {
	u := &upgrade{shell: s, databases: map[string]*sql.DB{}, notices: receiveNotices(s)}
	read := func(file string) []byte { return Must(os.ReadFile(filepath.Join("testdata", folder, file)))(s) }
	Check(s, json.Unmarshal(read("clients.json"), &u.clients))

	urls := s.emptyDatabases()
	s.connectAs(urls)
	for name, address := range urls {
		u.databases[name] = Open(s, address)
		Exec(s, u.databases[name], string(read(name+".sql"))+"RESET ALL") // a dump empties the search path
		u.rememberRows(name)
		for _, table := range u.column(name, `SELECT relname FROM pg_stat_user_tables`) {
			Exec(s, u.databases[name], `ANALYZE `+table)
		}
	}
	Contains(s, strings.Join(u.sampledColumns(), " "), "users.email", "ledger_inbox.payload", "bus_messages.payload")
	balances := u.column("bonus", `SELECT json_object_agg(user_id, balance) FROM balances`)
	Check(s, json.Unmarshal([]byte(balances[0]), &u.balances))
	return u
}

func (s *shell) emptyDatabases() (urls map[string]string) {
	return map[string]string{"registration": URL(s), "bonus": URL(s), "bus": URL(s)}
}

func (u *upgrade) rememberRows(database string) {
	const columns = `SELECT column_name FROM information_schema.columns WHERE table_schema = 'public' AND table_name = $1`
	for _, name := range u.column(database, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		u.tables = append(u.tables, dumpedTable{
			database: database,
			name:     name,
			columns:  u.column(database, columns, name),
			rows:     u.column(database, `SELECT coalesce(jsonb_agg(t), '[]') FROM `+name+` t`)[0],
		})
	}
}

// migrate upgrades the databases while no service runs, so no row has a reason to change.
func (u *upgrade) migrate() {
	u.run(0, "registration migrate")
	u.run(0, "bonus migrate")
	u.rowsAreKept(changedByMigrations)
}

func (u *upgrade) nothingIsPending() {
	u.run(0, "registration migrate --check")
	u.run(0, "bonus migrate --check")
}

// mayChange names, for each table, the columns in which a row need not stay as it was. "*" lets rows go.
type mayChange map[string][]string

var changedByMigrations = mayChange{"users": {"mailbox"}}

// changedByWork is what a running service changes, as it finishes what the release has left undone.
var changedByWork = mayChange{
	"users":            {"mailbox"},
	"outbox":           {"unsent"},
	"outbox_resends":   {"*"},
	"bus_topics":       {"head"},
	"bus_offsets":      {"acked"},
	"ledger_positions": {"position"},
	"ledger_intents":   {"state", "attempts", "due_at"},
	"ledger_queue":     {"*"},
	"ledger_replicas":  {"*"},
}

// rowsAreKept finds each row of the dumps. There may be more rows now, and more columns.
func (u *upgrade) rowsAreKept(except mayChange) {
	u.Helper()
	for _, table := range u.tables {
		if slices.Contains(except[table.name], "*") {
			continue
		}
		columns := without(table.columns, except[table.name])
		lost := u.column(table.database, fmt.Sprintf(`
			SELECT dumped - string_to_array($2, ',') FROM jsonb_array_elements($1) AS dumped
			EXCEPT ALL SELECT to_jsonb(t) FROM (SELECT "%s" FROM %s) t`, strings.Join(columns, `", "`), table.name),
			table.rows, strings.Join(except[table.name], ","))
		Equal(u, "rows that are lost or changed in "+table.database+"'s "+table.name, lost, nil)
	}
}

// describeSchema gives a line for each table, column, constraint, index, trigger and function. It leaves out what only
// old databases have: their version tables, and the name append_only. So a trigger's function is told by its body.
const describeSchema = `
	WITH tables AS (
		SELECT oid, relname, relpersistence FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v', 'm') AND relname !~ '_migrations$'
	)
	SELECT concat_ws(' ', 'table', relname, relpersistence) FROM tables
	UNION ALL
	SELECT concat_ws(' ', 'column', relname, rank() OVER (PARTITION BY relname ORDER BY attnum), attname,
		format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attstorage,
		pg_get_expr(adbin, adrelid))
	FROM tables t JOIN pg_attribute ON attrelid = t.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
	WHERE attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT concat_ws(' ', 'constraint', relname, conname, pg_get_constraintdef(c.oid))
	FROM tables t JOIN pg_constraint c ON conrelid = t.oid WHERE contype <> 'n'
	UNION ALL
	SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid) FROM tables t JOIN pg_index ON indrelid = t.oid
	UNION ALL
	SELECT concat_ws(' ', split_part(pg_get_triggerdef(g.oid), ' EXECUTE FUNCTION ', 1), tgenabled, prosrc)
	FROM tables t JOIN pg_trigger g ON tgrelid = t.oid JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal
	UNION ALL
	SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proname <> 'append_only'`

func (u *upgrade) schemaEqualsFresh() {
	fresh := &shell{T: u.T, folder: u.folder}
	urls := fresh.emptyDatabases()
	fresh.connectAs(urls)
	fresh.run(0, "registration migrate")
	fresh.run(0, "bonus migrate")

	for name, address := range urls {
		got := u.column(name, describeSchema)
		want := u.selectColumn(Open(u, address), describeSchema)
		Equal(u, "only in a fresh database of "+name, without(want, got), nil)
		Equal(u, "only in the upgraded database of "+name, without(got, want), nil)
	}
}

// everyTableHasAKey matters under logical replication, which refuses to delete from a table without one.
func (u *upgrade) everyTableHasAKey() {
	for name := range u.databases {
		Equal(u, "tables of "+name+" without a primary key", u.column(name, `
			SELECT relname FROM pg_stat_user_tables
			WHERE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relid AND indisprimary)`), nil)
	}
}

// sampledColumns are those that may hold personal data, and of which pg_stats has samples.
func (u *upgrade) sampledColumns() (columns []string) {
	for name := range u.databases {
		columns = append(columns, u.column(name, `
			SELECT tablename || '.' || attname FROM pg_stats WHERE schemaname = 'public' AND (
				tablename = 'users_mailbox'
				OR tablename = 'users' AND attname IN ('email', 'mailbox', 'name')
				OR attname IN ('referral_code', 'payload', 'answer', 'request'))`)...)
	}
	return columns
}

func without(all, some []string) (rest []string) {
	for _, one := range all {
		if !slices.Contains(some, one) {
			rest = append(rest, one)
		}
	}
	return rest
}

// answersAreRepeated sends each request again under its key, and then another body under that key.
func (u *upgrade) answersAreRepeated() {
	replicas := map[string]running{"registration": u.registration, "bonus": u.bonus}
	otherBodies := map[string]string{"registration": `{"email": "other@example.com"}`, "bonus": `{"amount": 3}`}
	for _, stored := range u.Requests {
		what := stored.Key + " at " + stored.Path
		got := u.ask(replicas[stored.Service], stored.request)
		Equal(u, "the status for "+what, got.Status, stored.Status)
		if stored.Status == http.StatusGone {
			continue
		}
		Equal(u, "the answer for "+what, u.jsonFields(got.Answer), u.jsonFields(stored.Answer))

		other := request{Path: stored.Path, Key: stored.Key, Body: json.RawMessage(otherBodies[stored.Service])}
		got = u.ask(replicas[stored.Service], other)
		Equal(u, "another body for "+what, got.Status, http.StatusUnprocessableEntity)
	}
}

// balancesAreRight expects what each account had in the dump, and 50 for a user who had no account yet.
func (u *upgrade) balancesAreRight() {
	u.Helper()
	for name, user := range u.Users {
		want, found := u.balances[user]
		if !found {
			want = 50
		}
		Equal(u, "the balance of "+name, u.balance(u.bonus, user), want)
	}
	u.says(0, "bonus audit --json", fmt.Sprintf(`"accounts": %d,`, len(u.Users)))
}

// deliver publishes a message, and checks what these contracts decide.
func (u *upgrade) deliver(message, decision string, contracts ...string) {
	u.Helper()
	before := u.column("bonus", `SELECT max(number) FROM ledger_evidence`)[0]
	id := u.putOnBus(u.databases["bus"], message)
	for _, contract := range contracts {
		var decided []string
		Eventually(u, contract+" has decided on "+message, func() bool {
			decided = u.column("bonus", `
				SELECT decision FROM ledger_evidence e JOIN ledger_inbox i ON i.number = e.inbox
				WHERE e.number > $1 AND i.id = $2 AND consumer = $3`, before, id, contract)
			return len(decided) > 0
		})
		Equal(u, contract+" on "+message, decided, []string{decision})
	}
}

func (u *upgrade) waitUntilIdle() {
	u.Helper()
	u.waitForAllWork(u.registration, u.bonus)
}

func (u *upgrade) column(database, query string, args ...string) []string {
	u.Helper()
	return u.selectColumn(u.databases[database], query, args...)
}

// count counts the rows of "table WHERE condition".
func (u *upgrade) count(database, from string, args ...string) int {
	u.Helper()
	return len(u.column(database, `SELECT 1 FROM `+from, args...))
}
