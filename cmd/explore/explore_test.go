package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
)

// The test binary is the program too, if this variable is set.
const asProgram = "RUN_AS_EXPLORE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	Main(m)
}

const (
	schema  = "examples/webhook/schema.sql"
	payment = "examples/webhook/payment.json"
	jdbc    = "/usr/share/java/postgresql.jar"
)

var payments = []string{"--schema", schema, "--message", payment}

// session runs the program from the root of the module.
type session struct {
	*testing.T
	pids string // a file to which odd.py adds its own
}

func newSession(t *testing.T) session {
	t.Parallel()
	return session{T: t, pids: filepath.Join(t.TempDir(), "pids")}
}

func (s session) command(args ...string) *exec.Cmd {
	cmd := exec.Command(Must(os.Executable())(s), args...)
	cmd.Dir = "../.."
	cmd.Env = append(os.Environ(), asProgram+"=yes", "PIDS="+s.pids, "PYTHONDONTWRITEBYTECODE=1",
		"EXPLORE_POSTGRES_URL="+Server(s).AdminURL())
	return cmd
}

// run checks the exit status, and returns all the output on one line.
func (s session) run(status int, args ...[]string) string {
	s.Helper()
	cmd := s.command(slices.Concat(args...)...)
	output, _ := cmd.CombinedOutput()
	Equal(s, "the exit status after "+string(output), cmd.ProcessState.ExitCode(), status)
	return strings.Join(strings.Fields(string(output)), " ")
}

func args(line string) []string { return strings.Fields(line) }

// need skips a test on a machine where none of some commands succeeds, and returns the name of the one that does.
func (s session) need(advice string, probes ...[]string) string {
	for _, probe := range probes {
		if exec.Command(probe[0], probe[1:]...).Run() == nil {
			return probe[0]
		}
	}
	if os.Getenv("CI") == "" {
		s.Skip("this language is not tested: " + advice)
	}
	s.Fatal("something is not installed: " + advice)
	return ""
}

func (s session) python() string {
	return s.need("on Debian, apt install python3-psycopg",
		[]string{"python3", "-c", "import psycopg"}, []string{"/usr/bin/python3", "-c", "import psycopg"})
}

func (s session) odd(oddity string) []string {
	const program = "cmd/explore/testdata/odd.py"
	return []string{"--path", "hook", "--header", " x-secret : a, b", "--", s.python(), program, oddity}
}

func TestTheReadmesCommandTellsTheStoryOfADoublePayment(t *testing.T) {
	s := newSession(t)
	readme := strings.ReplaceAll(string(Must(os.ReadFile("../../README.md"))(t)), "\\\n", "")
	line := regexp.MustCompile(`(?m)^go run ./cmd/explore (.*)`).FindStringSubmatch(readme)[1]
	flags, program, _ := strings.Cut(strings.Replace(line, "python3", s.python(), 1), " -- ")

	told := s.run(1, args(flags+" -- "+program))
	Contains(t, told, "Failed after", "gets message 1 again", "('pay_1', 'ann', 50)", "answers 204",
		"Found: accounts: customer=ann balance=100", "does not see what step")

	page := strings.Join(strings.Fields(string(Must(os.ReadFile("../../docs/explore.md"))(t))), " ")
	story := regexp.MustCompile(`│ consumer A.*--schedule \S+`).FindString(told)
	Contains(t, page, story+" ```")

	token := regexp.MustCompile(`--schedule (\S+)`).FindStringSubmatch(told)[1]
	stdout, _ := s.command(args(flags + " --json --schedule " + token + " -- " + program)...).Output()
	var again explore.Result
	Check(t, json.Unmarshal(stdout, &again))
	Equal(t, "the verdict of the token", again.Verdict, explore.Failed)

	held := s.run(0, args(flags+" --id-field id -- "+strings.Replace(program, "wrong", "right", 1)))
	Contains(t, held, "Held in", "new-id")
	Equal(t, "it has a note", strings.Contains(held, "Note:"), false)
}

func (s session) searchBothWays(program ...string) {
	rule := []string{"--faults", "2", "--rule", "SELECT balance FROM accounts", "--want", "50", "--"}
	Contains(s, s.run(1, payments, rule, program), "Failed after", "('pay_1', 'ann', 50)", "Found: 100")
	held := s.run(0, payments, rule, program, args("right"))
	Equal(s, "it has a note: "+held, strings.Contains(held, "Note:"), false)
}

func TestAWebhookOnNode(t *testing.T) {
	s := newSession(t)
	node := s.need("npm install pg, and set NODE_PATH", []string{"node", "-e", "require('pg')"})
	s.searchBothWays(node, "cmd/explore/testdata/app.cjs")
}

func TestAWebhookOnJDBC(t *testing.T) {
	s := newSession(t)
	classes := t.TempDir()
	s.need("on Debian, apt install libpostgresql-jdbc-java", []string{"test", "-f", jdbc})
	s.need("on Debian, apt install default-jdk-headless",
		[]string{"javac", "-Xlint", "-Werror", "-d", classes, "testdata/App.java"})
	s.searchBothWays("java", "-XX:TieredStopAtLevel=1", "-cp", jdbc+":"+classes, "App")
}

var onePayment = []string{"--rule", "SELECT count(*) FROM payments", "--want", "1"}

func TestAnIDFieldBringsTheMessageUnderANewID(t *testing.T) {
	s := newSession(t)
	s.run(0, payments, args("--faults 1"), s.odd("trusts-the-id"))

	numbered := filepath.Join(t.TempDir(), "numbered.json")
	Check(t, os.WriteFile(numbered, []byte("\ufeff{\"data\": {\"id\": 1},\r\n\"id\": 7}"), 0o600))
	told := s.run(1, []string{"--schema", schema, "--message", numbered, "--id-field", "id"}, s.odd("trusts-the-id"))
	Contains(t, told, "again, under a new id", "SELECT '7'", "SELECT '9")
}

func TestAProgramThatRemembersGetsFreshProcessesAndRealKills(t *testing.T) {
	s := newSession(t)
	Contains(t, s.run(1, payments, onePayment, s.odd("remembers")),
		"CRASHES before it answers 200", "Found: 2", "each schedule has fresh processes")
	s.noProcessIsLeft()
}

func TestAProgramThatAnswersFirstFails(t *testing.T) {
	s := newSession(t)
	Contains(t, s.run(1, payments, s.odd("answers-first")), "Failed", "answers 200 before it has stored anything")
}

func TestAnErrorWithNoFaultIsNotTakenForTheRightEnding(t *testing.T) {
	s := newSession(t)
	Contains(t, s.run(1, payments, s.odd("breaks-halfway")), "Stopped", "commits something and then fails: 500")
}

func TestAStatementThatTimesOutReachesTheCodeForErrors(t *testing.T) {
	s := newSession(t)
	told := s.run(1, payments, onePayment, s.odd("swallows-errors"))
	Contains(t, told, "FAILS: it times out", "Found: 0")
	Equal(t, "its savepoint's name has made it start over", strings.Contains(told, "Note:"), false)
}

func TestAProgramThatNeverReconnectsIsRestarted(t *testing.T) {
	s := newSession(t)
	Contains(t, s.run(0, payments, onePayment, args("--faults 1"), s.odd("never-reconnects")),
		"Held", "fails every request until it is restarted")
}

func TestAProgramThatCannotBeSearchedIsToldWhyWithItsOutput(t *testing.T) {
	s := newSession(t)
	Contains(t, s.run(1, payments, args("-- no-such-program")), "the program does not start", "no-such-program")
	Contains(t, s.run(1, payments, []string{"--", "sh", "-c", "echo no module named flask; exit 3"}),
		"ends with exit status 3 before it listens on $PORT", "no module named flask")
	Contains(t, s.run(1, payments, []string{"--time", "1s", "--", "sh", "-c", "echo listening on 8080; sleep 600"}),
		"does not listen on $PORT", "listening on 8080")
	Contains(t, s.run(1, payments, s.odd("idle")), "answers 200, and never touches the database", `"POST /hook`)
	Contains(t, s.run(1, payments, s.odd("idle")[4:]), "answers 404", "Is the path right", "code 404")
}

func TestTheUsersOwnToolMigrates(t *testing.T) {
	s := newSession(t)
	migrate := s.python() + ` -c "import os, psycopg
with psycopg.connect(os.environ['DATABASE_URL']) as db: db.execute(open('` + schema + `').read())"`
	s.run(0, []string{"--migrate", migrate, "--message", payment, "--faults", "1"}, s.odd("trusts-the-id"))
	Contains(t, s.run(1, []string{"--migrate", "echo no such revision; false", "--message", payment, "--", "true"}),
		"migrate: the command ends with exit status 1", "no such revision")
}

func TestADumpIsASchemaFile(t *testing.T) {
	s := newSession(t)
	url := URL(t)
	Exec(t, Open(t, url), string(Must(os.ReadFile("../../"+schema))(t)))
	dump := Must(exec.Command(Server(t).Program("pg_dump"), "--inserts", "--no-owner", url).Output())(t)
	file := filepath.Join(t.TempDir(), "dump.sql")
	Check(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(string(dump), "\n", "\r\n")), 0o600))
	Contains(t, s.run(1, []string{"--schema", file, "--message", payment, "--", s.python(), "examples/webhook/wrong.py"}),
		"Found: accounts: customer=ann balance=100")
}

func TestWrongUsageAndBadFilesNameTheirCause(t *testing.T) {
	s := newSession(t)
	for line, cause := range map[string]string{
		"--message m -- app":                           "either --schema or --migrate",
		"--schema s -- app":                            "--message",
		"--schema s --message m":                       "<command>",
		"--schema s --message m --want 1 -- app":       "--want needs --rule",
		"--schema s --message m --header oops -- app":  "'Name: value'",
		"--schema s --message m --schedule huh -- app": "is no schedule",
	} {
		Contains(t, s.run(2, args(line)), cause)
	}
	Contains(t, s.run(1, args("--schema nowhere.sql --message m -- app")), "nowhere.sql")
	Contains(t, s.run(1, args("--schema "+payment+" --message "+payment+" -- app")), "syntax error", "plain SQL")
	Contains(t, s.run(1, args("--schema "+os.DevNull+" --message "+payment+" -- app")), "no table after --schema")
	Contains(t, s.run(1, payments, args("--id-field nope -- app")), "payment.json", "no such field")
	Contains(t, s.run(1, payments, args("--ignore nope -- app")), `--ignore names "nope"`)
}

func TestCtrlCLeavesNoProcessAndNoDatabase(t *testing.T) {
	s := newSession(t)
	server := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	defer server.Close()

	var output strings.Builder
	more := []string{"--postgres-url", server.AdminURL(), "--faults", "9", "--id-field", "id"}
	cmd := s.command(slices.Concat(payments, more, []string{"--rule", "SELECT WHERE false"}, s.odd("trusts-the-id"))...)
	cmd.Stderr = &output
	Check(t, cmd.Start())
	Eventually(t, "several processes have started", func() bool { return len(s.started()) > 3 })
	Check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()

	Contains(t, output.String(), "explore: interrupted")
	s.noProcessIsLeft()
	Equal(t, "databases left", Number(t, server.Admin, `SELECT count(*) FROM pg_database WHERE datname ~ 'explore'`), 0)
}

func (s session) started() []string {
	pids, _ := os.ReadFile(s.pids) // there is none until the first has started
	return strings.Fields(string(pids))
}

func (s session) noProcessIsLeft() {
	for _, pid := range s.started() {
		process := Must(os.FindProcess(Must(strconv.Atoi(pid))(s)))(s)
		Equal(s, "process "+pid+" is alive", process.Signal(syscall.Signal(0)) == nil, false)
	}
}
