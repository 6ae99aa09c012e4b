// These tests run the deployable programs as a user does.
package cmd_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.yaml.in/yaml/v3"

	"example.com/bonuslab/internal/testbuild"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == reminders.Name {
		service.Main(reminders)
		return
	}
	http.DefaultTransport.(*http.Transport).DisableKeepAlives = true
	Main(m)
}

// shell runs the programs with some variables set.
type shell struct {
	*testing.T
	folder string
	env    []string
}

const token = "the-admin-token"

func (s *shell) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.folder, args[0]), args[1:]...)
	cmd.Env = append(os.Environ(), s.env...)
	return cmd
}

// run checks the exit status, and returns both outputs.
func (s *shell) run(status int, line string) (stdout, stderr string) {
	s.Helper()
	var out, errs strings.Builder
	cmd := s.command(s.Context(), strings.Fields(line)...)
	cmd.Stdout = &out
	cmd.Stderr = &errs
	_ = cmd.Run()
	Equal(s, line+": "+errs.String(), cmd.ProcessState.ExitCode(), status)
	return out.String(), errs.String()
}

func (s *shell) says(status int, line string, parts ...string) {
	s.Helper()
	stdout, stderr := s.run(status, line)
	Contains(s, stdout+stderr, parts...)
}

type running struct {
	web.Client
	pid int
	log func() string
}

func (s *shell) serve(args ...string) running {
	file := filepath.Join(s.TempDir(), "log")
	cmd := s.command(s.Context(), args...)
	log := Must(os.Create(file))(s)
	cmd.Stderr = log
	Check(s, cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Wait(), log.Close() })
	r := running{pid: cmd.Process.Pid, log: func() string { return string(Must(os.ReadFile(file))(s)) }}
	var address []string
	Eventually(s, args[0]+" serves", func() bool {
		address = regexp.MustCompile(`"address":"(.*?)"`).FindStringSubmatch(r.log())
		return address != nil
	})
	r.URL = "http://" + address[1]
	s.env = append(s.env, strings.ToUpper(args[0])+"_URL="+r.URL)
	return r
}

// composeUp starts both services with the commands and variables of
// compose.yaml. Only the addresses are replaced.
func (s *shell) composeUp(variant string) (registration, bonus running, busURL string) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Ports       []string
			Restart     string
			Healthcheck struct{ Test []string }
		}
	}
	Check(s, yaml.Unmarshal(Must(os.ReadFile("../compose.yaml"))(s), &compose))
	for name, service := range compose.Services {
		Equal(s, name+" restarts", service.Restart, "unless-stopped")
	}
	databases := map[string]string{}
	script := Must(os.ReadFile("../deploy/databases.sql"))(s)
	for _, created := range regexp.MustCompile(`DATABASE (\w+)`).FindAllSubmatch(script, -1) {
		databases["/"+string(created[1])] = URL(s)
	}
	up := func(name string) running {
		service := compose.Services[name]
		check := Must(url.Parse(service.Healthcheck.Test[3]))(s)
		for variable, value := range service.Environment {
			value = os.Expand(value, func(reference string) string {
				name, fallback, _ := strings.Cut(reference, ":-")
				return map[string]string{"VARIANT": variant, "ADMIN_TOKEN": token, "BUS_URL": fallback}[name]
			})
			if strings.HasPrefix(value, "postgres:") {
				value = databases[Must(url.Parse(value))(s).Path]
			} else if value == "0.0.0.0:"+check.Port() {
				value = "127.0.0.1:0"
			}
			s.env = append(s.env, variable+"="+value)
		}
		Equal(s, "ports", service.Ports, []string{check.Host + ":" + check.Port()})
		r := s.serve(service.Command...)
		Must(web.Get[struct{}](s.Context(), r.Client, check.Path))(s)
		return r
	}
	return up("registration"), up("bonus"), databases["/bus"]
}

// database opens the database that composeUp gave a service.
func (s *shell) database(service string) *sql.DB {
	variable := strings.ToUpper(service) + "_DATABASE_URL="
	i := slices.IndexFunc(s.env, func(set string) bool { return strings.HasPrefix(set, variable) })
	return Open(s, strings.TrimPrefix(s.env[i], variable))
}

func (s *shell) register(at running) string {
	form := map[string]string{"email": events.NewID() + "@example.com"}
	return Must(web.Post[struct{ ID string }](s.Context(), at.Client, "/users", form))(s).ID
}

func (s *shell) settle() {
	Eventually(s, "all is handled", func() bool {
		unsent, _ := s.run(0, "registration status --json")
		backlog, _ := s.run(0, "bonus status --json")
		return strings.Contains(unsent, `"unsent": 0`) && strings.Contains(backlog, `"backlog": 0`)
	})
}

func (s *shell) publish(busURL string, payload []byte) {
	b := Must(bus.Open(s.Context(), bus.Config{URL: busURL}))(s)
	defer b.Close()
	Check(s, b.Publish(events.UserRegisteredType, message.NewMessage("", payload)))
	s.settle()
}

// build compiles both programs.
func build(t *testing.T, flags ...string) (folder string) {
	return testbuild.Programs(t, append(flags, "./registration", "./bonus")...)
}

var stories = map[string]func(*shell){
	"an operator's day":                  operate,
	"the audit repairs a double grant":   repair,
	"a bad start names its cause":        startBadly,
	"one trace":                          trace,
	"a retry, and a stopped contract":    mendAndRetry,
	"no traces when they are turned off": noTrace,
	"100 MB of input":                    hugeInput,
	"200,000 parked items":               manyParked,
}

func TestPrograms(t *testing.T) {
	folder := build(t)
	Check(t, os.Symlink(Must(os.Executable())(t), filepath.Join(folder, reminders.Name)))
	for name, test := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&shell{T: t, folder: folder})
		})
	}
}

func operate(s *shell) {
	registration, bonus, busURL := s.composeUp("event")
	user := s.register(registration)
	s.settle()
	s.says(0, "registration resend --all --dry-run --reason why", "1 message would")
	s.run(0, "registration resend --since 2020-01-01 --reason outage --by ada")
	s.publish(busURL, []byte("\x1b[2J\x00"))
	s.says(0, "bonus replay --consumer welcome-bonus@1 --all --dry-run --reason why",
		"a local effect", "duplicate-or-replay-suppressed")
	s.says(0, "bonus replay --consumer members@1 --user "+user+" --reason why --rate 5 --json",
		`"duplicate-or-replay-suppressed": 1`)
	s.says(0, "bonus evidence --user "+user, "initial-delivery", "resend by ada", "controlled-replay")
	evidence, _ := s.run(0, "bonus evidence --json --user "+user)
	var rows []struct{ Source, ID string }
	Check(s, json.Unmarshal([]byte(evidence), &rows))
	s.says(0, "bonus evidence --json --source /registration --id "+rows[0].ID, evidence)

	s.says(0, "bonus parked list", `\x1b[2J\x00`)
	s.says(0, "bonus parked show 1", "\n"+`\x1b[2J\x00`)
	s.says(0, "bonus parked show 1 --raw", "\x1b[2J\x00")
	s.says(1, "bonus parked resolve 1 --as sent --reason why", "not an open external call")
	s.run(0, "bonus parked discard 1 2 --reason junk")
	s.says(0, "bonus parked list --json", "[]")
	s.says(0, "bonus projections list", "members@2")
	s.says(1, "bonus projections diff members@1 members@2", user)
	s.says(1, "bonus projections switch members@2 --reason why", "not enabled")
	s.says(0, "bonus projections rebuild balances --json", `"corrected": 0`)
	s.says(0, "bonus status", "welcome-bonus@1 │ 1")
	s.says(1, "bonus retire members@1 --reason why", "is running")
	Exec(s, Open(s, busURL), `UPDATE bus_topics SET head = head + 2`) // as if two new messages had been deleted
	s.says(1, "bonus status --json", `"missing_messages": 2`, "run clear-holes")
	s.run(0, "bonus clear-holes --reason resent")
	s.run(0, "bonus rewind --reason why")
	s.settle()
	s.says(0, "bonus operations", "resend", "replay", "discard", "clear-holes", "rewind")
	s.says(0, "bonus audit --json", `"total_balance": 50`)

	s.says(0, "bonus evidence --user "+user[1:], "No delivered message", "must be a UUID")
	s.says(0, "bonus replay --consumer members@1 --all --until 2020-01-01 --reason why", "No delivered message")
	s.says(1, "bonus status --url "+registration.URL, "another service")
	s.says(2, "bonus replay --consumer members@1 --all", "--reason", "bonus replay --help")
	s.says(2, "bonus replay --consumer members@1 --reason why", "--parked")
	s.says(2, "bonus evidence --id 1", "--source")
	s.says(2, "registration resend --since 01/02/2026 --reason why", "year first")
	s.says(1, "bonus status --admin-token wrong", "token is missing or wrong")

	var metrics string
	for _, service := range []running{registration, bonus} {
		response, err := http.Get(service.URL + "/metrics")
		Check(s, err)
		metrics += string(Must(io.ReadAll(response.Body))(s))
		Check(s, response.Body.Close())
	}
	alerts := string(Must(os.ReadFile("../deploy/alerts.yaml"))(s))
	Contains(s, metrics, regexp.MustCompile(`(ledger|outbox|http)_\w+`).FindAllString(alerts, -1)...)
	password, _ := Must(url.Parse(busURL))(s).User.Password()
	for _, secret := range []string{password, token} {
		Equal(s, "a secret is shown", strings.Contains(metrics+registration.log()+bonus.log(), secret), false)
	}
}

// repair breaks the runbook's rules, to get a double grant.
func repair(s *shell) {
	registration, _, busURL := s.composeUp("event")
	user := s.register(registration)
	s.settle()
	Exec(s, s.database("bonus"), `DELETE FROM users_who_received_bonus`)
	registered := events.UserRegistered{UserID: user}
	event := Must(events.New(events.RegistrationSource, events.UserRegisteredType, 2, registered))(s)
	s.publish(busURL, Must(event.Marshal())(s))
	s.says(1, "bonus audit --json", `"total_balance": 100`, `"over_granted": 1`, user)
	s.says(2, "bonus audit --repair", "--reason")
	s.run(0, "bonus audit --repair --reason twice")
	s.says(0, "bonus audit --json", `"total_balance": 50`)
}

func startBadly(s *shell) {
	taken := Must(net.Listen("tcp", "127.0.0.1:0"))(s)
	defer taken.Close()
	for _, name := range []string{"registration", "bonus"} {
		database, busURL := URL(s), URL(s)
		wrong := Must(url.Parse(database))(s)
		wrong.User = url.UserPassword(wrong.User.Username(), "hunter2")
		serve := fmt.Sprintf("%s serve --listen 127.0.0.1:0 --database-url %s --bus-url %s ", name, database, busURL)
		fails := func(flags, cause string) {
			_, stderr := s.run(1, serve+flags)
			Contains(s, stderr, cause)
			Equal(s, "the password is shown", strings.Contains(stderr, "hunter2"), false)
		}
		fails("--listen "+taken.Addr().String(), "--listen")
		fails("--database-url "+wrong.String(), "password authentication failed")
		fails("--bus-url "+wrong.String(), "open the bus")
		fails("--database-url postgres://me:hunter2@[broken", "not a URL")
		fails("--bus-url nats://me:hunter2@[broken", "not a URL")
		s.serve(strings.Fields(serve)...)
		Exec(s, Open(s, database), `UPDATE variant SET name = 'command'`)
		fails("", "belongs to the variant command")
		Exec(s, Open(s, database), `UPDATE variant SET name = 'event'`)
		Exec(s, Open(s, database), `INSERT INTO `+name+`_migrations (version_id, is_applied) VALUES (999, true)`)
		fails("", "newer migrations")
	}
}

func hugeInput(s *shell) {
	registration, bonus, busURL := s.composeUp("event")
	huge := strings.Repeat("x", 100<<20)
	response, err := http.Post(registration.URL+"/users", "", strings.NewReader(huge))
	if err == nil { // or it hangs up first
		Equal(s, "status", response.StatusCode, http.StatusRequestEntityTooLarge)
		Check(s, response.Body.Close())
	}
	s.publish(busURL, []byte(huge))
	s.says(0, "bonus parked list --json", "104857600 bytes")
	s.usedLittleMemory(registration.pid)
	s.usedLittleMemory(bonus.pid)
}

// usedLittleMemory checks a running process, where Linux tells its peak.
func (s *shell) usedLittleMemory(pid int) {
	if runtime.GOOS == "linux" {
		var kibibytes int
		_, peak, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(s)), "VmHWM:")
		Must(fmt.Sscan(peak, &kibibytes))(s)
		Equal(s, fmt.Sprint("a peak of ", kibibytes, " KiB is below 100 MB"), kibibytes<<10 < 100e6, true)
	}
}

func manyParked(s *shell) {
	const items = 200_000
	_, bonus, _ := s.composeUp("event")
	Exec(s, s.database("bonus"), fmt.Sprint(`
		INSERT INTO ledger_inbox (number, size, id, source, digest, topic, type, payload)
		SELECT n, 0, n, '', '', '', '', '' FROM generate_series(1, `, items, `) n;
		INSERT INTO ledger_parked (inbox, consumer, decision, reason)
		SELECT number, 'members@1', 'handler-failed', 'no row ' || number FROM ledger_inbox`))
	s.says(0, "bonus parked list", " 200000 │ members@1 │ handler-failed", "add --after 20")
	s.says(0, "bonus parked list --after 20 --limit 1", "no row 21", "add --after 21")

	list := s.command(s.Context(), "bonus", "parked", "list", "--json")
	array := json.NewDecoder(Must(list.StdoutPipe())(s))
	Check(s, list.Start())
	Must(array.Token())(s)
	read := 0
	for ; array.More(); read++ {
		if Check(s, array.Decode(&struct{}{})); read == items-2000 { // it cannot end before the rest is read
			s.usedLittleMemory(list.Process.Pid)
		}
	}
	Must(array.Token())(s)
	Check(s, list.Wait())
	Equal(s, "items in the array", read, items)

	s.says(2, "bonus parked discard --reason why", "--all")
	s.says(2, "bonus parked discard 1 --all --reason why", "either numbers")
	s.says(0, "bonus parked discard --consumer members --dry-run --reason why", "200000 items would be discarded")
	s.says(0, "bonus parked discard --match 19999 --reason why", "12 items discarded")
	s.says(0, "bonus status --json", `"parked": 199988`)
	s.usedLittleMemory(bonus.pid)
}
