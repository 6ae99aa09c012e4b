package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/bonuslab/shared/pgtest"
)

func TestTheFirstTestOfTheExplorerTellsTheStoryOnThePage(t *testing.T) {
	t.Parallel()
	page := string(pgtest.Must(os.ReadFile("explore.md"))(t))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	pgtest.Equal(t, "at most 25 lines", strings.Count(block("go"), "\n") <= 25, true)
	file := filepath.Join(t.TempDir(), "shop", "welcome_test.go")
	pgtest.Check(t, os.Mkdir(filepath.Dir(file), 0o700))
	run := func(source, token string) string {
		pgtest.Check(t, os.WriteFile(file, []byte(source), 0o600))
		test := exec.CommandContext(t.Context(), "go", "test", file)
		test.Env = append(os.Environ(), "EXPLORE_POSTGRES_URL="+pgtest.Server(t).AdminURL(), "EXPLORE_SCHEDULE="+token)
		output, _ := test.CombinedOutput()
		return regexp.MustCompile(`(?m)^ {8}`).ReplaceAllString(string(output), "")
	}

	_, story, _ := strings.Cut(block("text"), "\n")
	token := regexp.MustCompile(`Schedule: +(\S+)`).FindStringSubmatch(story)[1]
	pgtest.Contains(t, run(block("go"), ""), "--- FAIL", story)
	pgtest.Contains(t, run(block("go"), token), "Failed after 1 schedule", story)
	mended := strings.NewReplacer(
		"user_id text", "user_id text PRIMARY KEY",
		"WHERE NOT EXISTS (SELECT FROM grants WHERE user_id = $1)", "ON CONFLICT DO NOTHING")
	pgtest.Contains(t, run(mended.Replace(block("go")), ""), "ok ")
}
