package exercises_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/internal/testbuild"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachWrongAnswerFailsForItsReason(t *testing.T) {
	t.Parallel()
	checkEach(t, "exercise,wrong", [6]failure{
		{"the consumer crashes", paidTwice, "grants ann 50", "the crash at step 4 has emptied that"},
		{lastPlace, "The campaign had 1 place for 2 users.", "grants ann 50", "does not see B's work"},
		{"registration crashes", paidAgain, "publishes the event", "never saved"},
		{"support grants ann 50 more", "expected balance 100, actual 50", "tries to add a row", "what step 2 has written"},
		{"the old contract has paid ann", paidTwice, "grants ann 50", "does not recognise what has happened"},
		{overtakes, "ann: expected balance 20, actual 50", "tries to change", "it does not come again"},
	})
}

func TestEachSolutionPasses(t *testing.T) {
	t.Parallel()
	checkEach(t, "exercise,solution", [6]failure{})
}

// checkEach builds the six exercises with the tags. One that has no failure must pass.
func checkEach(t *testing.T, tags string, failures [6]failure) {
	folder := testbuild.Programs(t, "-tags", tags, "./1", "./2", "./3", "./4", "./5", "./6")
	for i, want := range failures {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			t.Parallel()
			cmd := command(t, filepath.Join(folder, fmt.Sprint(i+1)))
			if want == (failure{}) {
				passes(t, cmd)
			} else {
				fails(t, cmd, want)
			}
		})
	}
}

const (
	lastPlace = "two consumers handle two users at the same time, for one place"
	overtakes = "one event overtakes another"

	unpaid    = "ann: expected balance 50, actual 0"
	paidTwice = "ann: expected balance 50, actual 100"
	paidAgain = "ann: expected balance 0, actual 50"
)

// failure has parts of what a report must say. Without a harm, it has no story.
type failure struct{ check, problem, harm, why string }

func command(t *testing.T, program string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, arguments...)
	cmd.Env = append(os.Environ(), "DEMO_POSTGRES_URL="+Server(t).AdminURL())
	return cmd
}

func passes(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	t.Logf("\n%s", output)
	if err != nil || !strings.HasSuffix(string(output), "\nPassed.\n") {
		t.Fatal("the answer does not pass:", err)
	}
	return string(output)
}

// fails holds the terminal's output and the report to each other, and to what is wanted.
func fails(t *testing.T, cmd *exec.Cmd, want failure) judge.Report {
	t.Helper()
	saved := filepath.Join(t.TempDir(), "report.json")
	cmd.Env = append(cmd.Env, judge.FileVariable+"="+saved)
	output, _ := cmd.CombinedOutput()
	t.Logf("\n%s", output)
	Equal(t, "the exit status", cmd.ProcessState.ExitCode(), 1)

	var report judge.Report
	Check(t, json.Unmarshal(Must(os.ReadFile(saved))(t), &report))
	checkReport(t, report, want)
	Contains(t, inOneLine(string(output)), report.Check, inOneLine(report.Problem), inOneLine(report.Why), "Not yet.")
	Equal(t, "the terminal marks the harm", strings.Contains(string(output), "◀ THE HARM"), want.harm != "")
	fromCheck := string(output)[max(0, strings.Index(string(output), "✗")):]
	Equal(t, "it fits a terminal of 40 lines", strings.Count(fromCheck, "\n") <= 40, true)
	return report
}

func checkReport(t *testing.T, report judge.Report, want failure) {
	t.Helper()
	Contains(t, report.Check, want.check)
	Contains(t, report.Problem, want.problem)
	Contains(t, report.Why, want.why)
	if want.harm == "" {
		return
	}
	harms := slices.DeleteFunc(slices.Clone(report.Steps), func(s story.Step) bool { return s.Mark != story.Harm })
	Equal(t, "steps that are marked as the harm", len(harms), 1)
	Contains(t, harms[0].Text, want.harm)
	Equal(t, "the story is short", len(report.Steps) <= 20, true)
}

// inOneLine undoes the wrapping of a text.
func inOneLine(output string) string { return strings.Join(strings.Fields(output), " ") }
