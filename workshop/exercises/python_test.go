//go:build starters

package exercises_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/exercises"
	"example.com/bonuslab/workshop/internal/judge"
)

// python is one that has psycopg.
func python(t *testing.T) string {
	for _, name := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), name, "-c", "import psycopg").Run() == nil {
			return name
		}
	}
	if os.Getenv("CI") == "" {
		t.Skip("no Python with psycopg, so the starter in Python is not tested")
	}
	t.Fatal("no Python with psycopg")
	return ""
}

func TestStarterAndAnswersInPython(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, file string) judge.Report {
		report := Must(exercises.IdempotentWebhook(t.Context(), []string{python(t), "-B", file}, io.Discard))(t)
		t.Log("\n" + report.String())
		return report
	}
	edited := func(t *testing.T, guard string) string {
		folder := t.TempDir()
		Check(t, os.CopyFS(folder, os.DirFS("1/python")))
		starter := string(Must(os.ReadFile("1/python/exercise.py"))(t))
		const grant = `    tx.execute("SELECT add_grant`
		source := "\uFEFF" + strings.Replace(starter, grant, "    "+guard+"\n"+grant, 1) + "\n"
		file := filepath.Join(folder, "my answer.py")
		Check(t, os.WriteFile(file, []byte(strings.ReplaceAll(source, "\n", "\r\n")), 0o600))
		return file
	}

	t.Run("the solution", func(t *testing.T) {
		t.Parallel()
		Equal(t, "it passes", run(t, "1/python/solution.py").Passed, true)
	})
	t.Run("the starter, by make", func(t *testing.T) {
		t.Parallel()
		cmd := command(t, "make", "-C", "../..", "exercise", "N=1", "WITH=python", "PYTHON="+python(t))
		output, err := cmd.CombinedOutput()
		Refused(t, err, "exit status")
		Contains(t, string(output), "✗ the consumer crashes", "exercise.py:16 ◀ THE HARM", paidTwice)
	})
	for guard, want := range map[string]failure{
		`if tx.execute("SELECT 1 FROM balances WHERE user_id = %s AND balance > 0", (user,)).fetchone(): return`: {
			"ann spends her 50", paidAgain, "grants ann 50", "the spend at step 5",
		},
		`if user in (seen := globals().setdefault("seen", [])) or seen.append(user): return`: {
			"the consumer crashes", paidTwice, "grants ann 50", "has emptied that",
		},
		`print(usr)`: {"three users", "for ever", "returns an error", `'usr' is not defined") at my_answer.py:16`},
	} {
		t.Run(want.check, func(t *testing.T) {
			t.Parallel()
			checkReport(t, run(t, edited(t, guard)), want)
		})
	}
}
