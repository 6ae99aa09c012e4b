//go:build starters

package exercises_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/bonuslab/shared/embeddedpg"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/internal/report"
)

// answerer makes the command that checks one of the answers in testdata.
type answerer func(t *testing.T, name string, arguments ...string) *exec.Cmd

func TestFurtherAnswers(t *testing.T) {
	t.Parallel()
	program := filepath.Join(build(t, "", "./testdata/answers"), "answers")
	answer := func(t *testing.T, name string, arguments ...string) *exec.Cmd {
		cmd := command(t, program, arguments...)
		cmd.Env = append(cmd.Env, "ANSWER="+name)
		return cmd
	}
	for name, test := range map[string]func(*testing.T, answerer){
		"right ones pass":             rightAnswersPass,
		"wrong ones fail":             wrongAnswersFail,
		"broken ones show their line": brokenAnswersShowTheirLine,
		"the report is JSON alone":    reportIsJSONAlone,
		"no database is left":         noDatabaseIsLeft,
		"mistakes have kinds":         mistakesHaveKinds,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, answer)
		})
	}
}

func rightAnswersPass(t *testing.T, answer answerer) {
	for name, says := range map[string][]string{
		"locks, looks and prints":    {"\n  handling ann\n", "\n  a log line\n", "no newline"},
		"caches what the table said": {"Real processes check it instead.", "✓ two real consumers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Contains(t, passes(t, answer(t, name)), says...)
		})
	}
}

func wrongAnswersFail(t *testing.T, answer answerer) {
	const (
		unpaid    = "ann: expected balance 50, actual 0"
		paidTwice = "ann: expected balance 50, actual 100"
		paidAgain = "ann: expected balance 0, actual 50"
	)
	for name, want := range map[string]failure{
		"never grants":            {"three users register", unpaid, "cat: expected balance 50, actual 0"},
		"first user only":         {"three users register", "bob: expected balance 50, actual 0", ""},
		"writes only the balance": {"three users register", unpaid, "the sum of the entries"},
		"by message id":           {"an event comes again", paidTwice, "under a new id"},
		"once a day":              {"an event comes again", paidTwice, "400 days later"},
		"by balance":              {"ann has got her 50 and spent them", paidAgain, ""},
		"by latest entry":         {"ann has got her 50 and spent them", paidAgain, ""},
		"look, then insert":       {"two consumers handle one user", paidTwice, "consumer B"},
		"memory before the table": {"the connection to the database breaks", unpaid, "in a variable"},
		"a mutex":                 {"two real consumers", paidTwice, "share no mutex"},

		"a repeat takes a place":   {"an event comes again", "bob: expected balance 50, actual 0", ""},
		"writes back what it read": {"two consumers handle three users", "expected balance 0, actual 50", ""},

		"outbox in a second tx": {"registration crashes", unpaid, "no event tells bonus"},
		"swallows errors":       {"a connection breaks", unpaid, "was told that she is registered"},

		"sender remembers its keys":  {"the sender restarts", paidTwice, ""},
		"the sender adds the date":   {"the sender restarts", paidTwice, ""},
		"the receiver adds the date": {"two consumers get one grant", paidTwice, "400 days later"},
		"the occasion alone":         {"two users get five grants", "bob: expected balance 70, actual 0", ""},

		"keeps the old name":        {"cat's event", "needs a new name", ""},
		"the service's own handler": {"the old contract has paid ann", paidTwice, ""},
		"any grant counts":          {"bob has 50 as a gift", "bob: expected balance 100, actual 50", ""},
		"the history alone":         {"two consumers handle bob", "bob: expected balance 50, actual 100", ""},

		"counts versions itself":    {"the copy has 50 at version 8", "ann: expected balance 50, actual 30", ""},
		"compares, and then writes": {"two consumers handle ann's events", "ann: expected balance 30, actual", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fails(t, answer(t, name), want)
		})
	}
}

func brokenAnswersShowTheirLine(t *testing.T, answer answerer) {
	for name, want := range map[string]failure{
		"error":   {"three users", "returns an error at %s: no idea what to do with ann", "tried for ever"},
		"panic":   {"three users", "panics at %s: runtime error: invalid memory address", ""},
		"bad SQL": {"three users", `The statement at %s fails: relation "nowhere" does not exist`, ""},
		"commits": {"three users", "ends the transaction at %s.", ""},
		"exits":   {"three users", "ends the whole process at %s, with exit status 1", "giving up"},
		"hangs":   {"three users", "hangs at %s: message 1 is not done", ""},

		"fails on a repeat": {"an event comes again", "The statement at %s fails: duplicate key", "tried for ever"},

		"sender panics": {"ann gets her welcome grant", "ends the whole process at %s", "slice bounds out of range"},

		"a contract that panics": {"cat's event", "panics at %s: runtime error", "cat: expected balance 50, actual 0"},

		"waits for the next version": {
			"an event comes early", "returns an error at %s: too early", "parked a healthy message",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want.problem = fmt.Sprintf(want.problem, lineOf(t, name))
			fails(t, answer(t, name), want)
		})
	}
}

// lineOf finds the line that ends with a comment.
func lineOf(t *testing.T, comment string) string {
	for _, file := range []string{"answers/welcomes.go", "answers/exercise.go"} {
		source := string(Must(os.ReadFile("testdata/" + file))(t))
		if before, _, found := strings.Cut(source, " // "+comment+"\n"); found {
			return fmt.Sprint(file, ":", strings.Count(before, "\n")+1)
		}
	}
	t.Fatal("no line ends with", comment)
	return ""
}

func reportIsJSONAlone(t *testing.T, answer answerer) {
	cmd := answer(t, "chatty and wrong", report.Flag)
	cmd.Env = append(cmd.Env, "DEMO_POSTGRES_URL=") // so it starts a server too
	var got report.Report
	Check(t, json.Unmarshal(Must(cmd.Output())(t), &got))
	Equal(t, "passed", got.Passed, false)
	Equal(t, "the kind of mistake", got.Mistake, "a balance is too high")
	Equal(t, "the problem", got.Problem, "ann: expected balance 50, actual 100")
	Equal(t, "the prints of this story alone", got.Prints,
		[]string{"printed before main", "granting to ann", "granting to ann"})
	Equal(t, "the last step", got.Story[len(got.Story)-1].Kind, "ack")
}

func mistakesHaveKinds(t *testing.T, answer answerer) {
	for name, kind := range map[string]string{
		"never grants":           "a balance is too low",
		"error":                  "the code returns an error",
		"bad SQL":                "an SQL statement fails",
		"commits":                "the code commits or rolls back",
		"hangs":                  "the code hangs",
		"keeps the old name":     "another mistake",
		"exits":                  "the code panics or exits",
		"a contract that panics": "the code panics or exits",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var got report.Report
			Check(t, json.Unmarshal(Must(answer(t, name, report.Flag).Output())(t), &got))
			Equal(t, "the kind of "+got.Problem, got.Mistake, kind)
		})
	}
}

// It has a server of its own, on which no other test makes databases.
func noDatabaseIsLeft(t *testing.T, answer answerer) {
	server := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	defer server.Close()
	onIt := func(name string) *exec.Cmd {
		cmd := answer(t, name)
		cmd.Env = append(cmd.Env, "DEMO_POSTGRES_URL="+server.AdminURL())
		return cmd
	}
	databases := func() int64 {
		return Number(t, server.Admin, `SELECT count(*) FROM pg_database WHERE datname LIKE 'bonuslab%'`)
	}
	fails(t, onIt("exits"), failure{})
	Equal(t, "databases after the answer has exited", databases(), 0)

	if runtime.GOOS == "windows" {
		return // it cannot send an interrupt
	}
	cmd := onIt("locks, looks and prints")
	Check(t, cmd.Start())
	Eventually(t, "a search is under way", func() bool { return databases() == 2 })
	Check(t, cmd.Process.Signal(os.Interrupt))
	Refused(t, cmd.Wait(), "exit status 1")
	Equal(t, "databases after an interrupt", databases(), 0)
}
