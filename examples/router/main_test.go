//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/bonuslab/internal/testbuild"
	. "example.com/bonuslab/shared/pgtest"
)

func TestTheExampleGrantsOnceAndTheOperatorsCommandsReachIt(t *testing.T) {
	folder := testbuild.Programs(t, ".", "../../cmd/bonus")
	log := Must(os.Create(filepath.Join(folder, "log")))(t)
	defer log.Close()
	example := exec.CommandContext(t.Context(), filepath.Join(folder, "router"))
	example.Stderr = log
	Check(t, example.Start())
	var said string
	Eventually(t, "both deliveries are decided, and the outbox has published", func() bool {
		said = string(Must(os.ReadFile(log.Name()))(t))
		return strings.Count(said, "decision=") == 2 && strings.Contains(said, `"type":"user.welcomed"`)
	})

	hint := regexp.MustCompile(`bonus evidence (--url \S+ --admin-token \S+) --user (\S+)`).FindStringSubmatch(said)
	bonus := func(line string) string {
		output, _ := exec.Command(filepath.Join(folder, "bonus"), strings.Fields(line+" "+hint[1])...).CombinedOutput()
		return string(output)
	}
	Contains(t, bonus("evidence --user "+hint[2]), "effect-recorded", "duplicate-or-replay-suppressed")
	Contains(t, bonus("replay --consumer welcome@1 --all --reason test --json"), `"duplicate-or-replay-suppressed": 1`)
	Contains(t, bonus("operations"), "all messages into welcome@1")
	Contains(t, bonus("parked list"), "None.")
	Contains(t, bonus("status"), "Only the broker knows")

	Check(t, example.Process.Signal(os.Interrupt))
	Check(t, example.Wait())
	Equal(t, "published", strings.Count(string(Must(os.ReadFile(log.Name()))(t)), "The outbox has published"), 1)
}

func TestTheLedgerAndTheOutboxLinkLittle(t *testing.T) {
	linked := string(Must(exec.Command("go", "list", "-deps", ".").Output())(t))
	Contains(t, linked, "shared/ledger")
	heavy := regexp.MustCompile(`labstack|nats-io|grpc|prometheus|kong|otlp|go-pretty|shared/(bus|service|web|cli)`)
	Equal(t, "heavy dependencies", heavy.FindAllString(linked, -1), nil)
}
