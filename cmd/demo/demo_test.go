//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// The test program doubles as the demo.
func TestMain(m *testing.M) {
	if os.Getenv("BONUSLAB_BE_DEMO") != "" {
		main()
		return
	}
	Main(m)
}

func demo(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), Must(os.Executable())(t), args...)
	cmd.Env = append(os.Environ(), "BONUSLAB_BE_DEMO=1")
	return cmd
}

func TestTheREADMEShowsTheRealOutput(t *testing.T) {
	t.Parallel()
	output := string(Must(demo(t).Output())(t))
	Contains(t, string(Must(os.ReadFile("../../README.md"))(t)), output[:strings.Index(output, "\nEach figure")])
	for line := range strings.Lines(output) {
		Equal(t, line+"fits 80 columns", len([]rune(line)) <= 81, true)
	}
}

func TestAnExistingServerIsLeftAsItWasFound(t *testing.T) {
	const databases = `SELECT count(*) FROM pg_database`
	before := Number(t, Server(t).Admin, databases)
	var results []scenario.Result
	output := Must(demo(t, "--json", "--scenario", "Redelivery", "--postgres-url", Server(t).URL("postgres")).Output())(t)
	Check(t, json.Unmarshal(output, &results))
	Equal(t, "totals", []int64{results[0].Total, results[3].Total, results[3].Expected}, []int64{100, 50, 50})
	Equal(t, "databases", Number(t, Server(t).Admin, databases), before)
}

type upAndRunning struct {
	*exec.Cmd
	registration, bonus web.Client
	bus                 string
}

func demoUp(t *testing.T, args ...string) upAndRunning {
	cmd := demo(t, append([]string{"up"}, args...)...)
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	said := map[string]string{}
	for lines := bufio.NewScanner(stdout); said["Ctrl-C"] == "" && lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) > 1 && !strings.HasPrefix(lines.Text(), " ") {
			said[words[0]] = words[len(words)-1]
		}
	}
	return upAndRunning{cmd, web.Client{URL: said["registration"], Token: said["admin"]}, web.Client{URL: said["bonus"]}, said["bus"]}
}

func (u upAndRunning) awaitBalance(t *testing.T, user string, want int64) {
	Eventually(t, "the balance is there", func() bool {
		account, _ := web.Get[bonus.Account](t.Context(), u.bonus, "/accounts/"+user)
		return account.Balance == want
	})
}

func TestUpKeepsItsDataAndASIGKILLLeavesNoProcess(t *testing.T) {
	t.Parallel()
	data := Must(os.MkdirTemp("", "bonuslab-"))(t)
	defer os.RemoveAll(data)
	u := demoUp(t, "--variant", "command", "--data", data)
	user := Must(web.Post[struct{ ID string }](t.Context(), u.registration, "/users", map[string]string{"email": "ada@example.com"}))(t).ID
	u.awaitBalance(t, user, 50)
	Must(web.RunJob[struct{}](t.Context(), u.registration, "/admin/outbox/resend", outbox.Resend{All: true, Request: stack.Because("a test")}, nil))(t)
	u.awaitBalance(t, user, 100)

	file := filepath.Join(t.TempDir(), "messages")
	example := Must(os.ReadFile("../../shared/events/examples/bonus.grant.v1.json"))(t)
	Check(t, os.WriteFile(file, append(example, "oops"...), 0o600))
	output, _ := demo(t, "publish", "--bus-url", u.bus, file).CombinedOutput()
	Contains(t, string(output), "line 15", "nothing was sent")
	Check(t, os.WriteFile(file, example, 0o600))
	Check(t, demo(t, "publish", "--bus-url", u.bus, file).Run())
	u.awaitBalance(t, "5f0c6a52-8d1e-4b7a-9c33-0a1b2c3d4e04", 50)

	Check(t, u.Process.Kill())
	Refused(t, u.Wait(), "killed")
	Eventually(t, "PostgreSQL and both services have ended", func() bool {
		_, postgres := os.Stat(filepath.Join(data, "postgres", "postmaster.pid"))
		_, registration := web.Get[struct{}](t.Context(), u.registration, "/healthz")
		_, bonus := web.Get[struct{}](t.Context(), u.bonus, "/healthz")
		return postgres != nil && registration != nil && bonus != nil
	})

	u = demoUp(t, "--variant", "command", "--data", data)
	u.awaitBalance(t, user, 100)
	Check(t, u.Process.Signal(syscall.SIGINT))
	Check(t, u.Wait())
}
