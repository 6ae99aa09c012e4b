package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/shared/pgtest"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// Each block of Go in the docs stands word for word in a file that is compiled with the
// tests. So a change that breaks what the docs show also breaks the build.
func TestEveryGoBlockCompiles(t *testing.T) {
	t.Parallel()
	var compiled []string
	for _, file := range glob(t, "*.go", "../bonus/on_*.go", "../bonus/put_back.go", "../examples/*/*/*.go") {
		compiled = append(compiled, words(read(t, file)))
	}
	// explore_test.go compiles and runs this one by itself.
	compiled = append(compiled, words(goBlock.FindStringSubmatch(read(t, "explore.md"))[1]))

	var blocks int
	for _, page := range glob(t, "*.md", "../*.md", "../examples/*/*.md") {
		for _, match := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			blocks++
			block := words(match[1])
			if !slices.ContainsFunc(compiled, func(code string) bool { return strings.Contains(code, block) }) {
				t.Errorf("%s shows code that no file compiles; add it to docs/excerpts_test.go:\n%s", page, match[1])
			}
		}
	}
	pgtest.Equal(t, "blocks were found", blocks > 0, true)
}

// words leaves out how code is indented and aligned.
func words(code string) string { return strings.Join(strings.Fields(code), " ") }

func read(t *testing.T, file string) string { return string(pgtest.Must(os.ReadFile(file))(t)) }

func glob(t *testing.T, patterns ...string) (files []string) {
	for _, pattern := range patterns {
		files = append(files, pgtest.Must(filepath.Glob(pattern))(t)...)
	}
	return files
}
