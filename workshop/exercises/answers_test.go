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

	"example.com/bonuslab/internal/testbuild"
	"example.com/bonuslab/shared/embeddedpg"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/internal/answer"
	"example.com/bonuslab/workshop/internal/judge"
)

// answerer makes the command that checks one of the answers in testdata.
type answerer func(t *testing.T, name string, arguments ...string) *exec.Cmd

func TestFurtherAnswers(t *testing.T) {
	t.Parallel()
	testbuild.DependOnSources(t)
	answers := answer.Answer{Folder: Must(filepath.Abs("testdata/answers"))(t), Tags: "exercise"}
	program := Must(answers.Build(t.Context(), t.TempDir()))(t)
	answerWith := func(t *testing.T, name string, arguments ...string) *exec.Cmd {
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
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, answerWith)
		})
	}
}

func rightAnswersPass(t *testing.T, answer answerer) {
	for name, says := range map[string][]string{
		"locks, looks and prints":    {"\n  handling ann\n", "\n  a log line\n", "no newline"},
		"caches what the table said": {"in a real process", "one check is left out"},
		"look, then insert plainly":  {"✓ two consumers handle one user"}, // the second insert fails, which undoes its grant
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Contains(t, passes(t, answer(t, name)), says...)
		})
	}
}

func wrongAnswersFail(t *testing.T, answer answerer) {
	const (
		grants   = "grants ann 50"
		later    = "400 days later"
		byClock  = "depends on the clock"
		race     = "does not see B's work"
		newKey   = "its key is not that of step 2"
		bobsLoss = "bob: expected balance 50, actual 0"
	)
	for name, want := range map[string]failure{
		"never grants":            {"three users register", unpaid, "acks", "does nothing for “ann registered”"},
		"first user only":         {"three users register", bobsLoss, "looks in balances", "turns “bob registered” away"},
		"writes only the balance": {"three users register", "the sum of the entries", "to balances", "all that was meant"},
		"by message id":           {"under a new id", paidTwice, grants, "only by its id"},
		"ignores its guard":       {"the consumer crashes", paidTwice, grants, "grants all the same"},
		"inverts its guard":       {"three users register", unpaid, "adds “ann”", "yet the handler stops there"},
		"only looks":              {"the consumer crashes", paidTwice, grants, "has written nothing"},
		"by balance":              {"ann spends her 50", paidAgain, grants, "the spend at step 5 has changed"},
		"by latest entry":         {"ann spends her 50", paidAgain, grants, "the spend at step 5 has changed"},
		"look, then insert":       {"two consumers handle one user", paidTwice, grants, race},
		"memory before the table": {"the database breaks", unpaid, "acks", "no rollback reaches its memory"},
		"a mutex":                 {"two consumers handle one user", paidTwice, grants, race},

		"once a day":                     {later, paidTwice, grants, byClock},
		"by PostgreSQL's month":          {later, paidTwice, grants, byClock},
		"by PostgreSQL's day":            {later, paidTwice, grants, byClock},
		"for thirty days":                {later, paidTwice, grants, byClock},
		"by the day in another spelling": {later, paidTwice, grants, byClock},
		"by the number of the day":       {later, paidTwice, grants, byClock},

		"a repeat takes a place":   {"an event comes again", bobsLoss, "changes places", "its message is a repeat"},
		"writes back what it read": {"three users, for two places", "balance 0, actual 50", "grants cat", "does not see"},

		"outbox in a second tx":    {"registration crashes", unpaid, "commits", "No event ever tells bonus"},
		"publishes the data alone": {"ann registers", "no event", "publishes", "Bonus cannot handle it"},
		"swallows errors":          {"a connection breaks", unpaid, "tells ann", "Ann is not saved, because of step"},

		"sender remembers its keys":  {"the sender restarts", paidTwice, grants, newKey},
		"the sender adds the date":   {"the sender restarts", paidTwice, grants, newKey},
		"the receiver adds the date": {later, paidTwice, grants, byClock},
		"the occasion alone":         {"ann and bob", bobsLoss, "tries to add a row", "for “grant ann 50 for welcome”"},

		"keeps the old name":        {"", "needs a new name", "", ""},
		"the service's own handler": {"the old contract has paid ann", paidTwice, grants, "before step 1"},
		"the history by message id": {"sent again under a new id", paidTwice, grants, "before step 1"},
		"any grant counts":          {"bob has 50 as a gift", "balance 100, actual 50", "looks in account_events", "away"},
		"the history alone":         {"two consumers handle bob", "balance 50, actual 100", "grants bob 50", race},

		"counts versions itself":    {"the balance returns", "balance 50, actual 30", "from 50 to 30", "an older balance"},
		"compares, and then writes": {"two consumers handle ann's", "balance 30, actual", "changes balance", "does not see"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fails(t, answer(t, name), want)
		})
	}
}

func brokenAnswersShowTheirLine(t *testing.T, answer answerer) {
	const first = "three users"
	for name, want := range map[string]struct {
		kind judge.Mistake
		failure
	}{
		"error":   {judge.ReturnsError, failure{first, "for ever", "returns an error", "at %s: no idea what to do with ann"}},
		"panic":   {judge.PanicsOrExits, failure{first, "", "panics", "panics at %s: runtime error: invalid memory"}},
		"bad SQL": {judge.BadSQL, failure{first, "", "nowhere", `at %s fails: relation "nowhere" does not exist`}},
		"commits": {judge.EndsTransaction, failure{first, "", "commits", "ends the transaction at %s."}},
		"exits":   {judge.PanicsOrExits, failure{first, "", "", "ends the whole process at %s, with exit status 1"}},
		"hangs":   {judge.Hangs, failure{first, "", "hangs", "hangs at %s"}},

		"fails on a repeat": {judge.BadSQL, failure{"crashes", "for ever", "tries to add", "at %s fails: duplicate key"}},
		"sender panics":     {judge.PanicsOrExits, failure{"her welcome grant", "", "", "ends the whole process at %s"}},

		"a contract that panics":     {judge.Parked, failure{"cat's event", "actual 0", "parks", "Look at %s."}},
		"waits for the next version": {judge.Parked, failure{"comes early", "parked", "parks", "too early\nLook at %s."}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want.why = fmt.Sprintf(want.why, lineOf(t, name))
			Equal(t, "the kind of mistake", fails(t, answer(t, name), want.failure).Mistake, want.kind)
		})
	}
}

// Without make, and without the lab, the program is built with the system's clock.
func TestAnAnswerThatReadsTheClockIsBuiltAgainWithOneThatMoves(t *testing.T) {
	t.Parallel()
	cmd := command(t, filepath.Join(testbuild.Programs(t, "-tags", "exercise", "./testdata/answers"), "answers"))
	cmd.Env = append(cmd.Env, "ANSWER=by the number of the day")
	report := fails(t, cmd, failure{"400 days later", paidTwice, "grants ann 50", "depends on the clock"})
	Contains(t, strings.Join(report.Caveats, " "), "creates a table")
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
	cmd := answer(t, "chatty and wrong", judge.Flag)
	cmd.Env = append(cmd.Env, "DEMO_POSTGRES_URL=") // so it starts a server too
	var got judge.Report
	Check(t, json.Unmarshal(Must(cmd.Output())(t), &got))
	Equal(t, "passed", got.Passed, false)
	Equal(t, "the kind of mistake", got.Mistake, "a balance is too high")
	Equal(t, "the problem", got.Problem, "ann: expected balance 50, actual 100")
	Equal(t, "the prints of this story alone", got.Prints,
		[]string{"printed before main", "granting to ann", "granting to ann"})
	Equal(t, "the last step", got.Steps[len(got.Steps)-1].Kind, "ack")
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
