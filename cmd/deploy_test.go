package cmd_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/bonuslab/internal/testbuild"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

func init() {
	stories["migrate is a step of its own"] = migrateFirst
	stories["serving under a role that cannot change the schema"] = serveWithoutMigrating
	stories["a program meets newer migrations"] = meetNewerMigrations
	stories["a generated service is deployed"] = deployGenerated
}

// deployment is a database for each service and one for the bus, with the roles of docs/deploy.md.
type deployment struct {
	owner, app map[string]string // URLs, by service or "bus"
}

// newDeployment leaves the shell with the owner's URLs.
func newDeployment(s *shell, services ...string) deployment {
	d := deployment{map[string]string{}, map[string]string{}}
	for _, name := range append(services, "bus") {
		address := Must(url.Parse(URL(s)))(s)
		database := address.Path[1:]
		Exec(s, Server(s).Admin, fmt.Sprintf(`
			CREATE ROLE %s_owner LOGIN CREATEROLE PASSWORD 'secret'; ALTER DATABASE %[1]s OWNER TO %[1]s_owner`, database))
		address.User = url.UserPassword(database+"_owner", "secret")
		d.owner[name] = address.String()
		Exec(s, Open(s, d.owner[name]), fmt.Sprintf(`%s; CREATE ROLE %s_app LOGIN PASSWORD 'secret' IN ROLE %[2]s_serve`,
			Must(os.ReadFile("../deploy/serve_role.sql"))(s), database))
		address.User = url.UserPassword(database+"_app", "secret")
		d.app[name] = address.String()
	}
	s.connectAs(d.owner)
	return d
}

// connectAs gives the next programs these URLs.
func (s *shell) connectAs(urls map[string]string) {
	for name, address := range urls {
		if name == "bus" {
			continue
		}
		prefix := strings.ToUpper(name)
		s.env = append(s.env,
			prefix+"_DATABASE_URL="+address,
			prefix+"_BUS_URL="+urls["bus"],
			prefix+"_ADMIN_TOKEN="+token,
			prefix+"_LISTEN=127.0.0.1:0")
	}
}

type reportedMigration struct {
	Database, Name, State string
	Additive              bool
}

func (s *shell) migrations(status int, line string) (report []reportedMigration) {
	s.Helper()
	stdout, _ := s.run(status, line+" --json")
	Check(s, json.Unmarshal([]byte(stdout), &report))
	return report
}

func migrateFirst(s *shell) {
	for _, name := range []string{"registration", "bonus"} {
		d := newDeployment(s, name)
		s.says(1, name+" serve --no-migrate", "bus/001_log.sql", "first run the migrate command")
		s.says(1, name+" migrate --check", "bus/002_removed.sql", "run migrate without --check")
		_, busAddress, _ := strings.Cut(d.owner["bus"], ":")
		s.says(1, name+" migrate --bus-url kafka:"+busAddress, "--bus-url", "postgres:// or nats://")
		s.says(1, name+" migrate --bus-url nats:"+busAddress+" --database-url "+d.app[name],
			"permission denied", "as the role that owns the tables")
		pending := s.migrations(1, name+" migrate --check")
		Equal(s, "the first", pending[:2], []reportedMigration{
			{"bus", "bus/001_log.sql", "pending", false},
			{"bus", "bus/002_removed.sql", "pending", true},
		})
		for database, address := range d.owner {
			tables := Number(s, Open(s, address), `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`)
			Equal(s, "tables in "+database, tables, 0)
		}

		for i := range pending {
			pending[i].State = "applied"
		}
		Equal(s, "what is applied", s.migrations(0, name+" migrate"), pending)
		Equal(s, "and a second time", s.migrations(0, name+" migrate"), []reportedMigration{})
		s.says(0, name+" migrate --check --database-url "+d.app[name], "Nothing is pending.")
		s.says(1, name+" serve --no-migrate --database-url "+URL(s), "the database lacks", "first run the migrate command")
	}
}

func serveWithoutMigrating(s *shell) {
	d := newDeployment(s, "registration", "bonus")
	s.run(0, "registration migrate")
	s.run(0, "bonus migrate")
	s.connectAs(d.app)
	registration := s.serve("registration", "serve", "--no-migrate")
	bonus := s.serve("bonus", "serve", "--no-migrate")
	user := s.register(registration)
	s.settle()
	shop := web.Client{URL: bonus.URL, Token: token, Key: "k"}
	Must(web.Post[struct{}](s.Context(), shop, "/accounts/"+user+"/spend", map[string]int{"amount": 20}))(s)
	for _, line := range []string{"registration resend --all", "bonus rewind", "bonus replay --all --consumer members@1",
		"bonus replay --all --consumer welcome-bonus@1 --dry-run", "bonus audit --repair"} {
		s.run(0, line+" --reason test")
		s.settle()
	}
	s.run(0, "bonus projections rebuild balances")
	s.says(0, "bonus audit --json", `"total_balance": 30,`)

	for name, table := range map[string]string{"registration": "users", "bonus": "account_events", "bus": "bus_messages"} {
		db := Open(s, d.app[name])
		Exec(s, db, `BEGIN; LOCK `+table+`; COMMIT`)
		for _, change := range []string{`CREATE TABLE t ()`, `CREATE SCHEMA s`, `TRUNCATE ` + table} {
			Refused(s, postgres.Exec(s.Context(), db, change), "permission denied")
		}
		for _, change := range []string{`ALTER TABLE %s ADD c int`, `ALTER TABLE %s DISABLE TRIGGER USER`, `DROP TABLE %s`} {
			Refused(s, postgres.Exec(s.Context(), db, fmt.Sprintf(change, table)), "must be owner")
		}
	}
}

func meetNewerMigrations(s *shell) {
	d := newDeployment(s, "bonus")
	s.run(0, "bonus migrate")
	newer := func(database, values string) {
		Exec(s, Open(s, d.owner[database]),
			`INSERT INTO `+database+`_migrations (version_id, is_applied, name, additive) VALUES `+values)
	}
	newer("bonus", `(900, true, 'bonus/900_notes.sql', true)`)
	Equal(s, "the report", s.migrations(0, "bonus migrate --check"),
		[]reportedMigration{{"service", "bonus/900_notes.sql", "newer", true}})
	s.serve("bonus", "serve", "--no-migrate")

	for _, database := range []string{"bonus", "bus"} {
		newer(database, `(901, true, '`+database+`/901_rename.sql', false)`)
		for _, command := range []string{"serve", "serve --no-migrate", "migrate", "migrate --check"} {
			_, stderr := s.run(1, "bonus "+command)
			Contains(s, stderr, "may run on them: "+database+"/901_rename.sql")
		}
	}
}

func deployGenerated(s *shell) {
	d := newDeployment(s, "registration", "newcomer")
	s.run(0, "registration migrate")
	registration := s.serve("registration", "serve")
	user := s.register(registration)

	s.folder = buildGenerated(s, "newcomer")
	s.says(1, "newcomer migrate --check", "newcomer/001_users.sql")
	s.run(0, "newcomer migrate")
	s.connectAs(d.app)
	s.says(1, "newcomer serve --no-migrate --consumers nobody@1", "nobody@1")
	newcomer := s.serve("newcomer", "serve", "--no-migrate", "--consumers", "newcomer@1")
	Eventually(s, "it knows the user", func() bool {
		_, err := web.Get[struct{}](s.Context(), web.Client{URL: newcomer.URL, Token: token}, "/users/"+user)
		return err == nil
	})
}

// buildGenerated lays the new files over the checkout, which stays as it is, and whose packages are compiled already.
func buildGenerated(s *shell, name string) string {
	scratch := s.TempDir()
	root := Must(filepath.Abs(".."))(s)
	Check(s, os.WriteFile(filepath.Join(scratch, "go.mod"), Must(os.ReadFile("../go.mod"))(s), 0o644))
	generate := exec.Command(filepath.Join(testbuild.Programs(s.T, "../tools/newservice"), "newservice"), name)
	generate.Dir = scratch
	output, err := generate.CombinedOutput()
	Equal(s, string(output), err, nil)

	overlay := map[string]string{}
	for _, pattern := range []string{"*/*.*", "*/*/*"} {
		for _, file := range Must(filepath.Glob(filepath.Join(scratch, pattern)))(s) {
			overlay[root+strings.TrimPrefix(file, scratch)] = file
		}
	}
	list := filepath.Join(scratch, "overlay.json")
	Check(s, os.WriteFile(list, Must(json.Marshal(struct{ Replace map[string]string }{overlay}))(s), 0o644))
	return testbuild.Programs(s.T, "-overlay", list, "./"+name)
}
