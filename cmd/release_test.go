//go:build release

// These tests hold today's code against each release, which they take from git's history.
package cmd_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

var releases = []string{"850bab5"}

func TestNothingReleasedBreaks(t *testing.T) {
	today := build(t, "..")
	for _, release := range releases {
		checkout := t.TempDir()
		in(t, "..", "sh", "-c", `git archive "$0" | tar -x -C "$1"`, release, checkout)
		released := build(t, checkout)
		t.Run(release+"/exported names", func(t *testing.T) {
			in(t, "../tools/apicheck", "go", "run", ".", checkout, Must(filepath.Abs(".."))(t))
		})
		t.Run(release+"/programs written against it", func(t *testing.T) { compileAgainstToday(t, checkout) })
		t.Run(release+"/side by side", func(t *testing.T) { sideBySide(&shell{T: t}, released, today) })
		t.Run(release+"/rolling under load", func(t *testing.T) { rollUnderLoad(&shell{T: t}, released, today) })
		for _, variant := range []string{"event", "command-dedup"} {
			t.Run(release+"/databases of "+variant, func(t *testing.T) { upgradeAndRollBack(&shell{T: t}, released, today, variant) })
		}
	}
}

// in runs a command that must succeed.
func in(t *testing.T, folder, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// compileAgainstToday puts a service from the release's generator, and the
// release's programs and exercises, into a copy of today's code.
func compileAgainstToday(t *testing.T, release string) {
	mixed := t.TempDir()
	in(t, "..", "sh", "-c", `git ls-files -co --exclude-standard | tar -c --ignore-failed-read -T - | tar -x -C "$0"`, mixed)
	in(t, release, "go", "run", "./tools/newservice", "generated")
	for _, folder := range []string{"generated", "cmd/generated", "cmd/bonus", "cmd/registration", "cmd/demo", "workshop/exercises/1",
		"workshop/exercises/2", "workshop/exercises/3", "workshop/exercises/4", "workshop/exercises/5"} {
		Check(t, os.RemoveAll(filepath.Join(mixed, folder)))
		Check(t, os.CopyFS(filepath.Join(mixed, folder), os.DirFS(filepath.Join(release, folder))))
	}
	in(t, mixed, "go", "test", "./generated")
	for _, tags := range []string{"exercise", "exercise,solution", "exercise,wrong"} {
		in(t, mixed, "go", "build", "-tags", tags, "./cmd/...", "./workshop/exercises/...")
	}
}

func upgradeAndRollBack(s *shell, released, today, variant string) {
	var notices atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notices.Add(1) }))
	defer receiver.Close()
	busURL, topic, contract := URL(s), events.BonusGrantType, "grant-command@1"
	if variant == "event" {
		topic, contract, s.env = events.UserRegisteredType, "welcome-bonus@1", []string{"BONUS_NOTICE_URL=" + receiver.URL}
	}
	for _, name := range []string{"REGISTRATION_", "BONUS_"} {
		s.env = append(s.env, name+"DATABASE_URL="+URL(s), name+"BUS_URL="+busURL, name+"VARIANT="+variant, name+"ADMIN_TOKEN="+token, name+"LISTEN=127.0.0.1:0")
	}
	var registration, bonus running
	var users []string
	switchTo := func(programs string, args ...string) {
		s.folder = programs
		registration, bonus = s.serve("registration", "serve"), s.serve(append([]string{"bonus", "serve"}, args...)...)
	}
	stop := func(services ...running) {
		for _, service := range services {
			Check(s, Must(os.FindProcess(service.pid))(s).Kill())
		}
	}
	bonusDB, registrationDB := s.database("bonus"), s.database("registration")
	settle := func() {
		s.settle()
		Eventually(s, "no call is owed", func() bool {
			return Number(s, bonusDB, `SELECT count(*) FROM ledger_intents WHERE state <> 'sent'`) == 0
		})
	}
	spend := func() json.RawMessage {
		client := web.Client{URL: bonus.URL, Token: token, Key: "the same key"}
		return Must(web.Post[json.RawMessage](s.Context(), client, "/accounts/"+users[0]+"/spend", map[string]int{"amount": 20}))(s)
	}
	reports := func() (all string) {
		for _, line := range []string{"evidence --user " + users[0], "parked list", "parked show 1", "operations", "audit"} {
			stdout, _ := s.run(0, "bonus "+line+" --json")
			all += stdout
		}
		status, _ := s.run(0, "bonus status --json") // it has gained fields
		return all + regexp.MustCompile(`(?s)"backlog".*"gap": \w+`).FindString(status) + string(spend())
	}
	everyoneHasOneGrant := func() {
		s.run(0, "registration resend --all --reason test")
		settle()
		s.run(0, "bonus rewind --reason test")
		s.run(0, "bonus replay --all --reason test --consumer "+contract)
		settle()
		s.says(0, "bonus audit --json", fmt.Sprintf(`"accounts": %d,`, len(users)), fmt.Sprintf(`"total_balance": %d,`, 50*len(users)-20))
		Equal(s, "kept messages", Number(s, bonusDB, `SELECT count(*) FROM ledger_inbox`), int64(len(users))+1)
	}

	// The release leaves a spend, a parked message and an operation.
	switchTo(released)
	users = append(users, s.register(registration), s.register(registration))
	junk := Must(postgres.One[int64](s.Context(), Open(s, busURL), `
		WITH raised AS (INSERT INTO bus_topics AS t VALUES ($1, 1) ON CONFLICT (topic) DO UPDATE SET head = t.head + 1 RETURNING head)
		INSERT INTO bus_messages (topic, position, metadata, payload) SELECT $1, head, '', 'junk' FROM raised RETURNING position`, topic))(s)
	settle()
	s.run(0, "registration resend --reason test --user "+users[0])
	settle()
	spend()
	before := reports()
	stop(registration, bonus)

	switchTo(today)
	Equal(s, "what the operator and a retried spend see", reports(), before)
	stop(registration, bonus)

	// What the release put on the bus arrives, also as ordinary messages.
	s.folder = released
	registration = s.serve("registration", "serve")
	users = append(users, s.register(registration))
	Eventually(s, "it is on the bus", func() bool { return Number(s, registrationDB, `SELECT count(*) FROM outbox WHERE unsent`) == 0 })
	stop(registration)

	b := Must(bus.Open(s.Context(), bus.Config{URL: busURL}))(s)
	defer b.Close()
	subscriber := bus.MessageSubscriber(b, "newcomer")
	stored, uuids := Must(subscriber.Subscribe(s.Context(), topic))(s), map[string]bool{}
	var payloads []byte
	for range 5 {
		msg := <-stored
		uuids[msg.UUID], payloads = true, append(payloads, msg.Payload...)
		msg.Ack()
	}
	Check(s, subscriber.Close())
	Contains(s, string(payloads), append(users, "junk")...)
	Equal(s, "UUIDs, and the junk's", []bool{len(uuids) == 5, uuids[fmt.Sprint(topic, "-", junk)]}, []bool{true, true})

	// Nothing is granted again, whichever program runs next.
	for _, next := range []struct {
		programs string
		args     []string
	}{{today, nil}, {today, []string{"--batch"}}, {released, nil}} {
		switchTo(next.programs, next.args...)
		users = append(users, s.register(registration))
		everyoneHasOneGrant()
		stop(registration, bonus)
	}
	if variant == "event" {
		Equal(s, "notices", notices.Load(), int64(len(users)))
	}

	// Nor after a forget and a prune, of which the release knows nothing.
	Exec(s, Open(s, busURL), `DELETE FROM bus_offsets WHERE consumer_group = 'newcomer'`)
	switchTo(today)
	s.run(0, "registration forget --reason test --user "+users[1])
	s.run(0, "bonus forget --reason test --user "+users[1])
	s.run(0, "bonus prune --reason test --older-than 1ms")
	Equal(s, "kept messages: the parked one", Number(s, bonusDB, `SELECT count(*) FROM ledger_inbox`), 1)
	stop(registration, bonus)
	switchTo(released)
	s.run(0, "registration resend --all --reason test")
	settle()
	_, err := web.Post[struct{}](s.Context(), web.Client{URL: bonus.URL, Token: token, Key: "the same key"},
		"/accounts/"+users[0]+"/spend", map[string]int{"amount": 20})
	Refused(s, err, "its answer is gone")
	s.says(0, "bonus audit --json", fmt.Sprintf(`"total_balance": %d,`, 50*len(users)-20))
	s.says(0, "bonus status --json", `"gap": false`, `"parked": `+map[string]string{"event": "3", "command-dedup": "1"}[variant]) // the junk, for each contract
}

// sideBySide is a rolling upgrade, stopped half-way.
func sideBySide(s *shell, released, today string) {
	busURL := URL(s)
	for _, name := range []string{"REGISTRATION_", "BONUS_"} {
		s.env = append(s.env, name+"DATABASE_URL="+URL(s), name+"BUS_URL="+busURL, name+"ADMIN_TOKEN="+token, name+"LISTEN=127.0.0.1:0")
	}
	var registrations []running
	for _, s.folder = range []string{released, today} {
		registrations = append(registrations, s.serve("registration", "serve"))
		s.serve("bonus", "serve")
	}
	for i := range 100 {
		s.register(registrations[i%2])
	}
	register := func(at int, email string) error {
		_, err := web.Post[struct{}](s.Context(), registrations[at].Client, "/users", map[string]string{"email": email})
		return err
	}
	Check(s, register(0, "zoe\u0308@bücher.example"))
	Refused(s, register(1, "zo\u00eb@xn--bcher-kva.example"), "registered already")
	s.run(0, "registration resend --all --reason test")
	s.settle()
	s.says(0, "bonus audit --json", `"accounts": 101,`, `"total_balance": 5050,`)
}
