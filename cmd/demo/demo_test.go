//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/limits"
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

// The edit goes to the compiler as an overlay, so the checkout stays as it is.
func TestTheREADMEsEditTurnsTheSixRepeatsRed(t *testing.T) {
	t.Parallel()
	readme := string(Must(os.ReadFile("../../README.md"))(t))
	edit := regexp.MustCompile("```diff\n-(.*)\n\\+(.*)\n").FindStringSubmatch(readme)
	taught := Must(filepath.Abs("../../bonus/on_user_registered.go"))(t)
	source := string(Must(os.ReadFile(taught))(t))
	Equal(t, "places for the edit", strings.Count(source, edit[1]), 1)

	folder := t.TempDir()
	broken := filepath.Join(folder, "broken.go")
	Check(t, os.WriteFile(broken, []byte(strings.Replace(source, edit[1], edit[2], 1)), 0o600))
	overlay := filepath.Join(folder, "overlay.json")
	replacements := map[string]map[string]string{"Replace": {taught: broken}}
	Check(t, os.WriteFile(overlay, Must(json.Marshal(replacements))(t), 0o600))
	editedDemo := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "go", append([]string{"run", "-overlay", overlay, "."}, args...)...)
	}

	output := string(Must(editedDemo().Output())(t))
	var red []string
	for _, row := range regexp.MustCompile(`(?m)^([a-z-]+) .* (\d+) ✗$`).FindAllStringSubmatch(output, -1) {
		red = append(red, row[1]+" "+row[2])
	}
	Equal(t, "red cells in the last column of\n"+output, red, []string{
		"redelivery 100", "crash-before-ack 100", "forwarder-crash 100",
		"zombie-consumer 100", "lost-and-resent 850", "resent-with-new-id 100",
	})
	Contains(t, output, "The event lane went wrong")

	explored, err := editedDemo("explore", "--variant", "event").CombinedOutput()
	Refused(t, err, "exit status 1")
	Contains(t, string(explored), "event: failed", "event should hold")
}

func TestTheUsersOwnSettingsDoNotReachTheDemo(t *testing.T) {
	t.Parallel()
	own := Must(url.Parse(URL(t)))(t)
	password, _ := own.User.Password()
	services := filepath.Join(t.TempDir(), ".pg_service.conf")
	service := fmt.Sprintf("[own]\nport=%s\ndbname=%s\npassword=%s\n", own.Port(), own.Path[1:], password)
	Check(t, os.WriteFile(services, []byte(service), 0o600))

	cmd := demo(t, "--scenario", "redelivery")
	cmd.Env = append(cmd.Env,
		"PGSERVICE=own",
		"PGSERVICEFILE="+services,
		"PGGSSENCMODE=require",
		"PGDATESTYLE=German",
		"PGOPTIONS=-c search_path=none",
	)
	Must(cmd.Output())(t)

	tables := Number(t, Open(t, own.String()), `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`)
	Equal(t, "tables in the user's database", tables, 0)
}

func TestAnExistingServerIsLeftAsItWasFound(t *testing.T) {
	const databases = `SELECT count(*) FROM pg_database`
	before := Number(t, Server(t).Admin, databases)
	var results []scenario.Result
	cmd := demo(t, "--json", "--scenario", "Redelivery", "--postgres-url", Server(t).URL("postgres"))
	Check(t, json.Unmarshal(Must(cmd.Output())(t), &results))
	Equal(t, "totals", []int64{results[0].Total, results[3].Total, results[3].Expected}, []int64{100, 50, 50})
	Equal(t, "databases", Number(t, Server(t).Admin, databases), before)
}

func TestExploreBreaksTheUnsafeVariantsAndItsTokensPlayAgain(t *testing.T) {
	t.Parallel()
	var results []explore.Result
	Check(t, json.Unmarshal(Must(demo(t, "explore", "--json").Output())(t), &results))
	var told []string
	for _, r := range results {
		told = append(told, fmt.Sprint(r.Subject, " ", r.Verdict, " ", r.Holds, " ", len(r.Story) > 0))
	}
	Equal(t, "verdicts", told, []string{
		"command failed false true",
		"command-dedup failed false true",
		"event-naive failed false true",
		"event held true false",
	})
	Equal(t, "event has survived at least 1,000 schedules", results[3].Schedules >= 1000, true)

	again := string(Must(demo(t, "explore", "--variant", "Command-Dedup", "--schedule", results[1].Token).Output())(t))
	Contains(t, again, "command-dedup: failed after 1 schedule", "under a new id", "◀ THE HARM", "actual 100")
	inSQL := demo(t, "explore", "--variant", "command-dedup", "--schedule", results[1].Token, "--sql")
	Contains(t, string(Must(inSQL.Output())(t)), "bonus/grant.go:", "Found:     100")
	for line := range strings.Lines(again) {
		Equal(t, line+"fits 80 columns", len([]rune(line)) <= 81, true)
	}
	Refused(t, demo(t, "explore", "--schedule", results[1].Token).Run(), "exit status 2")
	Refused(t, demo(t, "explore", "--variant", "event", "--schedule", "what").Run(), "exit status 2")
}

func TestExportAndTheRoomRefuseBadArgumentsAtOnce(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for cause, arguments := range map[string][]string{
		"is not a file":              {"export", folder},
		"cannot write in the folder": {"export", filepath.Join(folder, "missing", "lab.html")},
		"needs --room":               {"lab", "--room-listen", "127.0.0.1:0"},
		"must have a port":           {"lab", "--room", "--room-listen", "8081"},
		"must be a loopback address": {"lab", "--room", "--listen", ":0"},
	} {
		output, err := demo(t, arguments...).CombinedOutput()
		Refused(t, err, "exit status")
		Contains(t, string(output), cause)
	}

	old := filepath.Join(folder, "lab.html")
	Check(t, os.WriteFile(old, []byte("old"), 0o600))
	Refused(t, demo(t, "export", old, "--postgres-url", "not a URL").Run(), "exit status")
	Equal(t, "the file after a failed export", string(Must(os.ReadFile(old))(t)), "old")
	Equal(t, "files in its folder", len(Must(os.ReadDir(folder))(t)), 1)
}

type upAndRunning struct {
	*exec.Cmd
	registration, bonus web.Client
	bus                 string
}

func demoUp(t *testing.T, args ...string) upAndRunning {
	return awaitUp(t, demo(t, append([]string{"up"}, args...)...))
}

func awaitUp(t *testing.T, cmd *exec.Cmd) upAndRunning {
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	said := map[string]string{}
	lines := bufio.NewScanner(stdout)
	for said["Ctrl-C"] == "" && lines.Scan() {
		words := strings.Fields(lines.Text())
		if len(words) > 1 && !strings.HasPrefix(lines.Text(), " ") {
			said[words[0]] = words[len(words)-1]
		}
	}
	return upAndRunning{
		Cmd:          cmd,
		registration: web.Client{URL: said["registration"], Token: said["admin"]},
		bonus:        web.Client{URL: said["bonus"]},
		bus:          said["bus"],
	}
}

// register returns the id of a new user.
func (u upAndRunning) register(t *testing.T) string {
	user := map[string]string{"email": "ada@example.com"}
	return Must(web.Post[struct{ ID string }](t.Context(), u.registration, "/users", user))(t).ID
}

func (u upAndRunning) awaitBalance(t *testing.T, user string, want int64) {
	Eventually(t, "the balance is there", func() bool {
		account, _ := web.Get[bonus.Account](t.Context(), u.bonus, "/accounts/"+user)
		return account.Balance == want
	})
}

func TestPublishRefusesAHugeFileWithoutHoldingIt(t *testing.T) {
	t.Parallel()
	huge := Must(os.Create(filepath.Join(t.TempDir(), "huge")))(t)
	defer huge.Close()
	Check(t, huge.Truncate(limits.FileBytes+1))

	for _, name := range []string{huge.Name(), "-"} {
		publish := demo(t, "publish", "--bus-url", "postgres://unused", name)
		publish.Stdin = io.MultiReader(huge) // a pipe, which tells no size
		Must(huge.Seek(0, io.SeekStart))(t)
		output, _ := publish.CombinedOutput()
		Contains(t, string(output), "over the limit of 256 MiB", "nothing was sent")
		if runtime.GOOS == "linux" {
			kibibytes := reflect.ValueOf(publish.ProcessState.SysUsage()).Elem().FieldByName("Maxrss").Int()
			Equal(t, fmt.Sprint("a peak of ", kibibytes, " KiB is below 200 MB"), kibibytes<<10 < 200e6, true)
		}
	}
}

func TestUpKeepsItsDataAndASIGKILLLeavesNoProcess(t *testing.T) {
	t.Parallel()
	data := Must(os.MkdirTemp("", "bonuslab-"))(t)
	defer os.RemoveAll(data)
	u := demoUp(t, "--variant", "command", "--data", data)
	user := u.register(t)
	u.awaitBalance(t, user, 50)
	resend := outbox.Resend{All: true, Request: stack.Because("a test")}
	Must(web.RunJob[struct{}](t.Context(), u.registration, "/admin/outbox/resend", resend, nil))(t)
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
