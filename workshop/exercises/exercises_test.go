//go:build starters

// These tests run the starters as they stand, so they are not part of
// "make test", which a participant's unfinished work must not break.
package exercises_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func TestMain(m *testing.M) { Main(m) }

func TestStarterAndWrongAnswerFailForTheirReasonsAndTheSolutionPasses(t *testing.T) {
	t.Parallel()
	const lastPlace = "two consumers handle two users at the same time, for one place"
	for tags, failures := range map[string][]failure{
		"exercise": {
			{
				"an event comes again", "ann: expected balance 50, actual 100",
				"BEGIN AddGrant: +50 for ann, balance 50 COMMIT",
			},
			{lastPlace, "expected balance 0, actual 50", "SET places = 0"},
			{"registration crashes", "ann: expected balance 50, actual 0", "SaveUser inserts ann"},
			{"the sender restarts", "ann: expected balance 50, actual 100", "4/exercise.go:"},
			{"bob's event comes in version 3", "bob: expected balance 50, actual 0", "reads schema versions [1 2], not 3"},
			{"one event overtakes another", "ann: expected balance 20, actual 50", "(out of order)"},
		},
		"exercise,wrong": {
			{"the real service is killed after its commit", "ann: expected balance 50, actual 100", "is killed"},
			{lastPlace, "expected balance 0, actual 50", "The campaign had 1 place for 2 users."},
			{"registration crashes", "ann: expected balance 0, actual 50", "CRASHES before COMMIT"},
			{"support grants ann 50 more", "ann: expected balance 100, actual 50", "0 rows"},
			{"the old contract has paid ann", "ann: expected balance 50, actual 100", "the ledger takes a receipt"},
			{"one event overtakes another", "ann: expected balance 20, actual 50", "0 rows"},
		},
		"exercise,solution": make([]failure, 6),
	} {
		t.Run(tags, func(t *testing.T) {
			t.Parallel()
			folder := build(t, tags, "./1", "./2", "./3", "./4", "./5", "./6")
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
		})
	}
}

// failure is the start of the check's name, and two things that the output must say.
type failure struct{ check, problem, detail string }

// build returns the folder that holds the programs.
func build(t *testing.T, tags string, packages ...string) string {
	folder := t.TempDir()
	arguments := append([]string{"build", "-ldflags", "-s -w", "-tags", tags, "-o", folder}, packages...)
	if output, err := exec.CommandContext(t.Context(), "go", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return folder
}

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

func fails(t *testing.T, cmd *exec.Cmd, want failure) {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	t.Logf("\n%s", output)
	Equal(t, "the exit status", cmd.ProcessState.ExitCode(), 1)
	Contains(t, inOneLine(string(output)), "✗ "+want.check, want.problem, want.detail, "Not yet.")
}

// inOneLine undoes the wrapping of the text and of the story.
func inOneLine(output string) string {
	return strings.Join(strings.Fields(storyMargin.ReplaceAllString(output, "")), " ")
}

var storyMargin = regexp.MustCompile(`(?m)^[ \d]+│`)
